#include "model/group-sums.h"

#include <math.h>

#include "base/units.h"
#include "model/sharing.h"

/* As long as Prometheus looks back for a sample. */
#define EMPTY_GROUP_SECONDS (5 * MINUTE_SECONDS)

/* A stream of short-lived processes with new names must not pile up. */
enum {
    MAX_EMPTY_GROUPS = 1000
};

static void add_known(double *sum, double value, bool first)
{
    if (first || isnan(*sum))
        *sum = value;
    else if (!isnan(value))
        *sum += value;
}

static void sums_add(GroupSums *sums, const GroupSums *more)
{
    bool first = sums->processes == 0;

    add_known(&sums->consumption_bytes, more->consumption_bytes, first);
    add_known(&sums->sizes.resident_bytes, more->sizes.resident_bytes, first);
    add_known(&sums->sizes.anon_bytes, more->sizes.anon_bytes, first);
    add_known(&sums->sizes.file_bytes, more->sizes.file_bytes, first);
    add_known(&sums->sizes.shmem_bytes, more->sizes.shmem_bytes, first);
    add_known(&sums->sizes.swap_bytes, more->sizes.swap_bytes, first);
    add_known(&sums->sizes.hugetlb_bytes, more->sizes.hugetlb_bytes, first);
    add_known(&sums->sizes.virtual_bytes, more->sizes.virtual_bytes, first);
    sums->max_process_consumption_bytes =
        fmax(first ? NAN : sums->max_process_consumption_bytes, more->max_process_consumption_bytes);
    sums->uncertain_bytes += more->uncertain_bytes;
    sums->cgroup = first || sums->cgroup == more->cgroup ? more->cgroup : NULL;
    sums->processes += more->processes;
    sums->growing_processes += more->growing_processes;

    sums->rollup_partial |= more->rollup_partial;
    if (more->rollups == 0)
        return;
    sums->rollup.pss_bytes += more->rollup.pss_bytes;
    sums->rollup.swap_pss_bytes += more->rollup.swap_pss_bytes;
    sums->rollup.uss_bytes += more->rollup.uss_bytes;
    sums->rollup.lazy_free_bytes += more->rollup.lazy_free_bytes;
    sums->rollup_time = sums->rollups > 0 ? fmin(sums->rollup_time, more->rollup_time) : more->rollup_time;
    sums->rollups += more->rollups;
}

static bool has_fork_in_group(const Model *model, const Process *parent)
{
    const Process *process;

    HASHMAP_FOREACH (process, &model->sharer_by_serial)
        if (process->forked && process->parent == parent->pid && process->group == parent->group)
            return true;
    return false;
}

/* Pages that are shared since a fork count for the parent, or if that is no member, for one of the children.
 */
static double count_once(const Model *model, const Process *process, GroupSums *sums)
{
    Overlap overlap = sharing_overlap(model, process);
    double bytes = process_consumption(process) - overlap.with_parent_bytes;

    sums->uncertain_bytes += overlap.uncertain_bytes;
    if (overlap.with_siblings_bytes == 0 || has_fork_in_group(model, process))
        return bytes;
    bytes -= fmin(overlap.with_siblings_bytes, sums->sibling_bytes);
    sums->sibling_bytes = fmax(sums->sibling_bytes, overlap.with_siblings_bytes);
    return bytes;
}

/* The kernel counts each page once in a cgroup. */
static void tighten_bound(GroupSums *sums)
{
    double excess = sums->cgroup ? sums->consumption_bytes - cgroup_consumption(sums->cgroup) : 0;

    excess = fmin(fmax(excess, 0), sums->uncertain_bytes);
    sums->consumption_bytes -= excess;
    sums->uncertain_bytes -= excess;
}

static void add_member(const Model *model, Process *process)
{
    Group *group = process->group;
    double bytes = count_once(model, process, &group->sums);

    group->owner =
        group->owner == UID_UNKNOWN || group->owner == process->status.owner ? process->status.owner : 0;
    if (group->subject.history->count == 0)
        group->subject.track.is_new = process->start_time >= model->start_time;
    process_count_faults(process);
    sums_add(&group->sums,
             &(GroupSums){
                 .consumption_bytes = bytes,
                 .cgroup = cgroup_charged(process->cgroup),
                 .sizes = process->status,
                 .max_process_consumption_bytes = process_consumption(process),
                 .processes = 1,
                 .growing_processes = process->subject.growing,
                 .rollup = process_pss(process)->rollup,
                 .rollup_time = process_pss(process)->time,
                 .rollups = process_pss(process)->state == PSS_READ,
                 .rollup_partial = process_pss(process)->state == PSS_TOO_LARGE ||
                                   process_pss(process)->state == PSS_DENIED ||
                                   (process_pss(process)->awaited && process_pss(process)->state != PSS_READ),
             });
}

static bool has_expired(Model *model, Group *group, size_t *empty_groups)
{
    if (group->members > 0 || group->pinned) {
        group->occupied_time = model->time;
        return false;
    }
    if (model->time - group->occupied_time > EMPTY_GROUP_SECONDS)
        return true;
    if (group->subject.exported || ++*empty_groups <= MAX_EMPTY_GROUPS)
        return false;
    model->health.bound_hits[BOUND_EMPTY_GROUPS]++;
    return true;
}

void groups_settle(Model *model)
{
    size_t empty_groups = 0;
    Process *process;
    Group *group;

    SUBJECT_FOREACH (group, model, SUBJECT_GROUP)
        group->sums = (GroupSums){ 0 };
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->group)
            add_member(model, process);
    SUBJECT_FOREACH (group, model, SUBJECT_GROUP) {
        if (group == model->overflow)
            continue;
        tighten_bound(&group->sums);
        if (has_expired(model, group, &empty_groups))
            group_free(model, group);
        else
            subject_sample(model, &group->subject, group->sums.consumption_bytes);
    }
}

static void faults_add(Faults *sum, Faults more)
{
    sum->minor += more.minor;
    sum->major += more.major;
}

void groups_settle_overflow(Model *model)
{
    Group *overflow = model->overflow, *group;

    SUBJECT_FOREACH (group, model, SUBJECT_GROUP) {
        if (group == overflow)
            continue;
        faults_add(&group->faults, group->new_faults);
        if (!group->subject.exported) {
            faults_add(&overflow->faults, group->new_faults);
            if (group->members > 0)
                sums_add(&overflow->sums, &group->sums);
        }
        group->new_faults = (Faults){ 0 };
    }

    if (overflow->sums.processes > 0) {
        overflow->subject.exported = true;
        model->health.bound_hits[BOUND_GROUPS]++;
    }
    if (overflow->subject.exported)
        subject_sample(model, &overflow->subject, overflow->sums.consumption_bytes);
}
