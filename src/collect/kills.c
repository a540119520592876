#include "collect/kills.h"

#include <math.h>
#include <stdio.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/cgroups.h"
#include "collect/kill-watch.h"
#include "procfs/scan.h"

/* A cgroup is made before its limits are written. */
#define YOUNG_SECONDS 30

enum {
    MAX_FINDINGS = 64, /* the rest are found by the next check */
    MAX_MEMBERS_BYTES = 8 << 10,
};

/* Kills are handed on only after all the reading, since an ancestor may show whose limit it was. */
typedef struct Findings {
    CollectContext *context;
    double now;
    Kill kills[MAX_FINDINGS];
    size_t count;
} Findings;

void kills_open(Kills *kills)
{
    *kills = (Kills){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .explained = NAN };
}

void kills_close(Kills *kills)
{
    closep(&kills->inotify_fd);
    hashmap_done(&kills->cgroup_by_watch);
}

static void add_finding(Findings *findings, Cgroup *cgroup, bool exact, double count)
{
    findings->kills[findings->count++] = (Kill){ cgroup, exact, .count = (unsigned)fmin(count, INT32_MAX) };
    findings->context->kills.explained += count;
    for (; cgroup; cgroup = cgroup->parent)
        cgroup->kills.explained += count;
}

/* Returns whether its counter is still there. */
static bool read_own(Findings *findings, Cgroup *cgroup)
{
    KillWatch *watch = &cgroup->kills;
    OomCounts counts;

    if (cgroup->gone || !watch->counted || findings->count == MAX_FINDINGS)
        return !cgroup->gone;
    int r = kill_watch_counts(findings->context, cgroup, true, &counts);
    if (r < 0) {
        /* The host's count tells of these kills now, so the next reading must not tell of them again. */
        watch->counted = !error_is_shortage(r);
        watch->lost_time = findings->now;
        return false;
    }
    if (counts.limit_hits > watch->own.limit_hits) {
        watch->limit_time = findings->now;
        cgroups_read_peak(findings->context, cgroup, findings->now);
    }
    if (counts.kills > watch->own.kills) {
        add_finding(findings, cgroup, true, counts.kills - watch->own.kills);
        watch->stirred_time = 0;
    }
    watch->own = counts;
    return true;
}

/* A cgroup that went before it could be read has still told of its events, which an ordinary kill does not
 * raise. */
static void add_vague_finding(Findings *findings, Cgroup *scope, double count)
{
    const Model *model = findings->context->model;
    Cgroup *cgroup, *found = NULL;
    unsigned candidates = 0;

    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        if (kill_is_recent(model, cgroup->kills.stirred_time, findings->now) &&
            kill_counter_is_lost(model, cgroup, findings->now) && cgroup_is_within(cgroup, scope)) {
            found = cgroup;
            candidates++;
        }
    if (candidates == 1 && (count == 1 || kill_sweep_of(found)))
        found->kills.stirred_time = 0;
    else
        found = NULL;
    add_finding(findings, found ? found : scope, found, count);
    /* Its path may have a new cgroup by now, with counts of its own. */
    if (found)
        found->kills.explained -= count;
}

/* Under v2 a cgroup also counts the kills below it. The longest path is the deepest. */
static void read_subtrees(Findings *findings, double host_count)
{
    const Model *model = findings->context->model;
    Cgroup *cgroup;

    while (findings->context->kills.explained < host_count && findings->count < MAX_FINDINGS) {
        Cgroup *deepest = NULL;
        double excess = 0;
        OomCounts all;

        SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
            if (cgroup->kills.folder_watch != 0 &&
                (!deepest || strlen(cgroup->raw_path) > strlen(deepest->raw_path)) &&
                kill_watch_counts(findings->context, cgroup, false, &all) == 0 &&
                all.kills > cgroup->kills.explained) {
                deepest = cgroup;
                excess = all.kills - cgroup->kills.explained;
            }
        if (!deepest)
            return;
        add_vague_finding(findings, deepest, fmin(excess, host_count - findings->context->kills.explained));
    }
}

static void read_each(Findings *findings, double host_count)
{
    CollectContext *context = findings->context;
    Cgroup *cgroup;

    SUBJECT_FOREACH (cgroup, context->model, SUBJECT_CGROUP)
        if (context->kills.explained < host_count && !cgroup->gone) {
            kills_follow(context, cgroup);
            read_own(findings, cgroup);
        }
}

static void reconcile(Findings *findings, double host_count)
{
    CollectContext *context = findings->context;

    read_each(findings, host_count);
    /* Only a folder with children is watched, so nothing tells of its first. */
    if (context->kills.explained < host_count && cgroups_find_unknown(context))
        read_each(findings, host_count);
    if (context->hierarchy.version == CGROUP_V2)
        read_subtrees(findings, host_count);
    if (context->kills.explained < host_count && findings->count < MAX_FINDINGS)
        add_vague_finding(findings, NULL, host_count - context->kills.explained);
}

/* A process stays in its cgroup until its memory has been freed, which takes some milliseconds. */
static void find_stranger(const CollectContext *context, Kill *kill)
{
    char path[CGROUP_PATH_MAX + 32], members[MAX_MEMBERS_BYTES], comm[COMM_SIZE];
    uint64_t pid;

    snprintf(path, sizeof path, "%s/cgroup.procs",
             hierarchy_folder(&context->hierarchy, kill->cgroup->raw_path));
    if (file_read_once_at(context->hierarchy.root_fd, path, members, sizeof members) < 0)
        return;
    for (const char *line = members; line && scan_number(&line, &pid) && *line; line = scan_next_line(line))
        if (pid <= INT32_MAX && (pid_t)pid != kill->cgroup->kills.stranger &&
            !process_find(context->model, (pid_t)pid) &&
            kill_suspect_fate(context->model, context->procfs_fd, (pid_t)pid, ANY_START, comm) ==
                FATE_KILLED) {
            kill->stranger.pid = kill->cgroup->kills.stranger = (pid_t)pid;
            text_make_valid(kill->stranger.comm, sizeof kill->stranger.comm, comm);
            return;
        }
}

static void hand_on(Findings *findings)
{
    CollectContext *context = findings->context;

    for (size_t i = 0; i < findings->count; i++) {
        Kill *kill = &findings->kills[i];

        if (kill->exact)
            find_stranger(context, kill);
        for (Cgroup *cgroup = kill->cgroup; cgroup; cgroup = cgroup->parent) {
            if (read_own(findings, cgroup) && findings->now - cgroup->found_time < YOUNG_SECONDS)
                cgroups_read_limits(context, cgroup);
            if (isfinite(cgroup->limits.max_bytes))
                cgroups_read_peak(context, cgroup, findings->now);
        }
        events_publish(&context->model->events,
                       &(Event){ EVENT_KILL, kill->cgroup ? kill->cgroup->subject.serial : 0, kill->count,
                                 .kill = { kill->exact, kill->stranger } });
    }
}

static void admit_child(CollectContext *context, const Cgroup *parent, const char *name)
{
    char path[CGROUP_PATH_MAX];
    int length =
        snprintf(path, sizeof path, "%s/%s", streq(parent->raw_path, "/") ? "" : parent->raw_path, name);
    Cgroup *child = length < (int)sizeof path ? cgroups_get(context, path) : NULL;

    if (child && !child->gone) {
        child->found_time = context->model->time;
        kills_follow(context, child);
    }
}

/* `suspicious` says that the host's count is known to have risen. */
static unsigned investigate(CollectContext *context, bool suspicious)
{
    Findings findings = { context, clock_since_boot(), .count = 0 };
    Notices notices;
    Cgroup *cgroup;

    kill_watch_read(context, &notices);
    for (size_t i = 0; i < notices.count; i++)
        if (!notices.items[i].child &&
            (cgroup = hashmap_get(&context->model->by_serial, notices.items[i].serial))) {
            cgroup->kills.stirred_time = findings.now;
            kills_follow(context, cgroup);
            suspicious |= !read_own(&findings, cgroup);
        }
    if (suspicious || findings.count > 0) {
        double host_count = vmstat_read(context->host_files.vmstat_fd).oom_kills;

        if (context->kills.explained < host_count)
            reconcile(&findings, host_count);
        hand_on(&findings);
        /* Were the cgroups ever to count more than the host, that would hide later kills. */
        context->kills.explained =
            fmin(context->kills.explained, vmstat_read(context->host_files.vmstat_fd).oom_kills);
    }

    /* Last, since a service that restarts would lose the limits that it was killed under. */
    for (size_t i = 0; i < notices.count; i++)
        if (notices.items[i].child &&
            (cgroup = hashmap_get(&context->model->by_serial, notices.items[i].serial)))
            admit_child(context, cgroup, notices.items[i].child);
    return (unsigned)notices.count;
}

Vmstat kills_check(CollectContext *context)
{
    Kills *kills = &context->kills;

    /* The time first, or a stall between the two would make an old count seem fresh. */
    kills->check_time = clock_seconds(CLOCK_MONOTONIC);
    Vmstat host = vmstat_read(context->host_files.vmstat_fd);
    if (isnan(kills->explained))
        kills->explained = host.oom_kills;
    if (host.oom_kills > kills->explained)
        investigate(context, true);
    return host;
}

unsigned kills_dispatch(CollectContext *context)
{
    return investigate(context, false);
}
