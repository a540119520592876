#include "incident/victim.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/host.h"
#include "model/model.h"

enum {
    MAX_SUSPECTS = 16
};

/* The kernel picks the largest, so one with less of the limit than this is unlikely, unless it grew since it
 * was last read. */
#define WEIGHTY_SHARE (1.0 / 16)

/* With nothing else to go by, the host is blamed only if it came this near to full. */
#define FULL_HOST_SHARE 0.8

/* The kernel prints a line for each process of a cgroup that it kills whole. */
#define SWEEP_GAP_SECONDS 1

typedef struct Suspect {
    Process *process;
    bool killed; /* seen with SIGKILL pending, rather than found gone */
    bool weighty;
    double score;
} Suspect;

/* Likeliest first. */
typedef struct Suspects {
    Suspect items[MAX_SUSPECTS];
    size_t count;
    size_t total;
} Suspects;

/* Of the last few polls alone, so that an earlier kill for the host is not taken for this one's cause. */
static double recent_peak(const Model *model, const Subject *subject, double now)
{
    const History *history = subject->history;
    double bytes = subject->estimator.last_bytes;

    for (uint32_t i = history->count; i > 0 && kill_is_recent(model, history_time(history, i - 1), now); i--)
        bytes = fmax(bytes, history->points[i - 1].consumption_bytes);
    return bytes;
}

static double cgroup_limit(const Cgroup *cgroup)
{
    return fmin(cgroup->limits.max_bytes, cgroup->limits.combined_max_bytes);
}

static void blame(Cause *cause, LimitKind kind, const Subject *owner, double bytes)
{
    cause->limit_kind = kind;
    cause->limit_owner = owner;
    cause->limit_bytes = isfinite(bytes) ? bytes : NAN;
}

/* v2 says whose limit was hit. Where that could not be read, it is the one that had the least room of late.
 */
void victim_find_limit(const Model *model, Cause *cause, bool placed, double now)
{
    const Cgroup *counter = kill_counter_of((Cgroup *)cause->cgroup);
    const Subject *host = &model->host->subject;
    double host_bytes = model->host->memory.total_bytes + model->host->memory.swap_total_bytes;
    double least_room = host_bytes - recent_peak(model, host, now);
    bool told = placed && !kill_counter_is_lost(model, counter, now) && !isnan(counter->kills.own.limit_hits);

    if (placed || least_room < (1 - FULL_HOST_SHARE) * host_bytes)
        blame(cause, LIMIT_HOST, host, host_bytes);
    for (const Cgroup *cgroup = cause->cgroup; cgroup; cgroup = cgroup->parent) {
        double room = cgroup_limit(cgroup) - recent_peak(model, &cgroup->subject, now);
        bool hit = kill_is_recent(model, cgroup->kills.limit_time, now);

        if (hit || (!told && room < least_room)) {
            blame(cause, LIMIT_CGROUP, &cgroup->subject, cgroup_limit(cgroup));
            least_room = room;
        }
        if (hit)
            return;
    }
}

static bool could_have_died(const Model *model, const Kill *kill, const Process *process, double now)
{
    const Cgroup *counter = kill_counter_of(process->cgroup);

    if (process->blamed)
        return false;
    if (kill->exact)
        return counter == kill->cgroup;
    return kill_counter_is_lost(model, counter, now) && cgroup_is_within(process->cgroup, kill->cgroup);
}

static void add_suspect(Suspects *suspects, const Suspect *suspect)
{
    size_t place = suspects->count;

    suspects->total++;
    if (place == MAX_SUSPECTS && suspect->score <= suspects->items[--place].score)
        return;
    suspects->count = place + 1;
    for (; place > 0 && suspects->items[place - 1].score < suspect->score; place--)
        suspects->items[place] = suspects->items[place - 1];
    suspects->items[place] = *suspect;
}

/* It may have been read last between fork and exec, when systemd shows "(name)". */
static void correct_name(Model *model, Process *process, Fate fate, char *comm)
{
    size_t length = strlen(process->comm);

    if (fate == FATE_GONE) {
        if (process->parent != 1 || length < 3 || process->comm[0] != '(' || process->comm[length - 1] != ')')
            return;
        snprintf(comm, COMM_SIZE, "%.*s", (int)length - 2, process->comm + 1);
    }
    if (!streq(process->comm, comm))
        free(TAKE_POINTER(process->program));
    text_make_valid(process->comm, sizeof process->comm, comm);

    const char *group = group_name_without_rules(model, process_program(process));
    if (group)
        process_set_group(process, group_get(model, group));
}

static void consider(const VictimSearch *search, const Kill *kill, Process *process, bool late,
                     Suspects *suspects)
{
    const Model *model = search->model;
    char comm[COMM_SIZE] = "";
    Fate fate = kill_suspect_fate(model, search->procfs_fd, process->pid, process->start_ticks, comm);
    Cause cause = cause_about(INCIDENT_OOM_KILL, VICTIM_INFERRED, process);
    const Cgroup *counter = kill_counter_of(process->cgroup);
    double now = clock_since_boot();

    if (fate == FATE_SPARED)
        return;
    correct_name(search->model, process, fate, comm);
    victim_find_limit(model, &cause, true, now);

    double share =
        fmax(fmax(process_consumption(process), process->status.resident_bytes) / cause.limit_bytes, 0);
    bool stirred = counter && kill_is_recent(model, counter->kills.stirred_time, now);
    Suspect suspect = { process, fate == FATE_KILLED, share >= WEIGHTY_SHARE, fmin(share, 1) + stirred };

    /* Small processes end all the time, and something must tie one to this kill. */
    bool tied =
        kill->exact ? !late || suspect.killed : !late && (stirred || cause.limit_kind == LIMIT_CGROUP);
    if (suspect.weighty || (tied && !(kill->stranger.pid && !suspect.killed)))
        add_suspect(suspects, &suspect);
}

static void hand_on(const VictimSearch *search, Cause *cause)
{
    victim_find_limit(search->model, cause, true, clock_since_boot());
    search->handler(cause, search->context);
}

/* A kernel that kills a whole cgroup comes to its first victim again, and counts it twice unless it has gone
 * by then. Returns how many of the `left` kills that have no victim are real. */
static unsigned discount_repeat(const Kill *kill, unsigned left, double now)
{
    Cgroup *whole = kill_sweep_of(kill->cgroup);

    if (!whole)
        return left;
    KillWatch *watch = &whole->kills;
    if (now - watch->sweep.time > SWEEP_GAP_SECONDS) {
        watch->sweep.count = 0;
        watch->sweep.corrected = false;
    }
    watch->sweep.time = now;
    watch->sweep.count += kill->count;
    if (left == 0 || watch->sweep.count < 2 || watch->sweep.corrected)
        return left;
    watch->sweep.corrected = true;
    return left - 1;
}

unsigned victims_name(const VictimSearch *search, const Kill *kill, bool late)
{
    Suspects suspects = { .count = 0 };
    double now = clock_since_boot();
    unsigned left = kill->count;
    Process *process;

    SUBJECT_FOREACH (process, search->model, SUBJECT_PROCESS)
        if (could_have_died(search->model, kill, process, now))
            consider(search, kill, process, late, &suspects);

    bool unrivalled = kill->exact && suspects.total + (kill->stranger.pid != 0) <= kill->count;
    for (size_t i = 0; i < suspects.count && left > 0; i++, left--) {
        const Suspect *suspect = &suspects.items[i];
        bool confirmed = unrivalled && (suspect->killed || suspect->weighty);
        Cause cause =
            cause_about(INCIDENT_OOM_KILL, confirmed ? VICTIM_CONFIRMED : VICTIM_INFERRED, suspect->process);

        suspect->process->blamed = true;
        hand_on(search, &cause);
    }
    if (left > 0 && kill->stranger.pid) {
        Cause cause = cause_about(INCIDENT_OOM_KILL, unrivalled ? VICTIM_CONFIRMED : VICTIM_INFERRED, NULL);

        cause.pid = kill->stranger.pid;
        cause.comm = kill->stranger.comm;
        /* Rules would need facts that have gone with it. */
        cause.group = group_name_without_rules(search->model, cause.comm) ?: "";
        cause.cgroup = kill->cgroup;
        hand_on(search, &cause);
        left--;
    }
    return late ? left : discount_repeat(kill, left, now);
}

void victims_give_up(const VictimSearch *search, const Kill *kill)
{
    Cause cause = cause_about(INCIDENT_OOM_KILL, VICTIM_UNKNOWN, NULL);

    cause.count = kill->count;
    cause.cgroup = kill->cgroup;
    victim_find_limit(search->model, &cause, kill->exact, clock_since_boot());
    search->handler(&cause, search->context);
}
