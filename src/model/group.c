#include "model/group.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "model/model.h"

/* As long as Prometheus looks back for a sample. */
#define EMPTY_GROUP_SECONDS (5 * MINUTE_SECONDS)

/* A stream of short-lived processes with new names must not pile up. */
enum {
    MAX_EMPTY_GROUPS = 1000
};

static void read_labels(const Subject *subject, Labels *labels)
{
    labels->items[0].value = ((const Group *)subject)->name;
}

static void read_figures(const Model *model, const Subject *subject, Figures *figures)
{
    const Group *group = (const Group *)subject;
    const GroupSums *sums = &group->sums;
    double *values = figures->values;

    values[FIELD_CONSUMPTION] = sums->consumption_bytes;
    status_figures(&sums->sizes, figures);
    values[FIELD_MAX_PROCESS_CONSUMPTION] = sums->max_process_consumption_bytes;
    values[FIELD_PROCESSES] = (double)sums->processes;
    values[FIELD_GROWING_PROCESSES] = (double)sums->growing_processes;
    values[FIELD_MINOR_FAULTS] = (double)group->faults.minor;
    values[FIELD_MAJOR_FAULTS] = (double)group->faults.major;
    if (model->settings->pss.enabled && !sums->rollup_partial && (sums->rollups > 0 || sums->processes == 0))
        rollup_figures(&sums->rollup, sums->rollups > 0 ? model->time - sums->rollup_time : NAN, figures);
}

const SubjectType group_type = {
    .size = sizeof(Group),
    .label_names = { "group" },
    .read_labels = read_labels,
    .read_figures = read_figures,
};

static Group *group_new(Model *model, const char *name)
{
    Group *group = subject_new(model, SUBJECT_GROUP);

    if (!group)
        return NULL;
    snprintf(group->name, sizeof group->name, "%s", name);
    group->occupied_time = model->time;
    group->owner = UID_UNKNOWN;
    if (hashmap_put_name(&model->group_by_name, group->name, group) < 0) {
        subject_free(model, &group->subject);
        return NULL;
    }
    return group;
}

Group *group_new_overflow(Model *model)
{
    Group *group = group_new(model, OVERFLOW_GROUP_NAME);

    if (group)
        group->subject.unlisted = true;
    return group;
}

Group *group_find(const Model *model, const char *name)
{
    return hashmap_get_name(&model->group_by_name, name);
}

static const char *group_name_for(const char *name)
{
    if (streq(name, ""))
        return "__unnamed__";
    return streq(name, OVERFLOW_GROUP_NAME) ? OVERFLOW_GROUP_NAME "_" : name;
}

const char *group_name_without_rules(const Model *model, const char *comm)
{
    if (model->settings->follow_pid != 0)
        return FOLLOWED_GROUP_NAME;
    return model->settings->rules->given ? NULL : group_name_for(comm);
}

Group *group_get(Model *model, const char *name)
{
    char valid[GROUP_NAME_SIZE];

    text_make_valid(valid, sizeof valid, group_name_for(name));

    Group *group = group_find(model, valid);
    return group ? group : group_new(model, valid);
}

static void group_free(Model *model, Group *group)
{
    hashmap_remove_name(&model->group_by_name, group->name);
    subject_free(model, &group->subject);
}

/* Only rises are passed on, so a group's counters cannot fall when a member leaves. */
static void count_faults(Process *process)
{
    process->group->new_faults.minor += process->faults.minor - process->faults_counted.minor;
    process->group->new_faults.major += process->faults.major - process->faults_counted.major;
    process->faults_counted = process->faults;
}

void group_assign(Process *process, Group *group)
{
    if (process->group) {
        count_faults(process);
        process->group->members--;
    }
    process->group = group;
    if (group)
        group->members++;
}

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

static void add_member(Process *process)
{
    Group *group = process->group;

    group->owner =
        group->owner == UID_UNKNOWN || group->owner == process->status.owner ? process->status.owner : 0;
    count_faults(process);
    sums_add(&group->sums,
             &(GroupSums){
                 .consumption_bytes = process_consumption(process),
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
            add_member(process);
    SUBJECT_FOREACH (group, model, SUBJECT_GROUP) {
        if (group == model->overflow)
            continue;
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
