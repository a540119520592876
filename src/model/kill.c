#include "model/kill.h"

#include "base/text.h"
#include "model/host.h"
#include "model/model.h"

enum {
    MAX_COUNTED_GROUPS = 500
};

/* Beyond two polls: the kernel prints its report between hitting the limit and killing. */
#define KILL_SLACK_SECONDS 3

const char *const incident_kind_names[INCIDENT_KINDS] = {
    [INCIDENT_OOM_KILL] = "oom-kill",
    [INCIDENT_JVM_OOM] = "jvm-oom",
    [INCIDENT_CRITICAL_ALERT] = "critical-alert",
    [INCIDENT_STALL] = "stall",
    [INCIDENT_OOM_EXIT] = "oom-exit",
};

int incident_kind_from_name(const char *name)
{
    return text_find(name, incident_kind_names, INCIDENT_KINDS);
}

uint64_t incident_counts_key(const char *group, const char *unit)
{
    return (31 * hash_bytes(group, strlen(group)) + hash_bytes(unit, strlen(unit))) | 1;
}

void incident_counts_add(Model *model, const char *group, const char *unit, IncidentKind kind, unsigned count)
{
    Hashmap *map = &model->incident_counts_by_group;

    if (map->count >= MAX_COUNTED_GROUPS && !hashmap_get(map, incident_counts_key(group, unit))) {
        model->health.bound_hits[BOUND_INCIDENT_GROUPS]++;
        group = OVERFLOW_GROUP_NAME;
        unit = "";
    }
    IncidentCounts *counted = hashmap_get(map, incident_counts_key(group, unit));
    if (!counted) {
        counted = calloc(1, sizeof *counted + strlen(group) + strlen(unit) + 2);
        if (!counted || hashmap_put(map, incident_counts_key(group, unit), counted) < 0) {
            model->health.bound_hits[BOUND_MEMORY]++;
            free(counted);
            return;
        }
        counted->unit = memcpy(stpcpy(counted->group, group) + 1, unit, strlen(unit));
    }
    counted->counts[kind] += count;
    model->generation++;
}

bool kill_is_recent(const Model *model, double time, double now)
{
    return time > 0 && now - time < 2 * model->settings->interval_seconds + KILL_SLACK_SECONDS;
}

/* A read of stat or status keeps a process's memory from being freed. If the victim exits during one, its
 * cgroup is still full, and the kernel kills another. So where its log names the victim, the read waits. */
Fate kill_suspect_fate(const Model *model, int procfs_fd, pid_t pid, uint64_t start_ticks,
                       char ret_comm[COMM_SIZE])
{
    if (model->host->kill_log_readable && proc_still_has_memory(procfs_fd, pid))
        return FATE_SPARED;
    return proc_fate(procfs_fd, pid, start_ticks, ret_comm);
}

Cgroup *kill_counter_of(Cgroup *cgroup)
{
    while (cgroup && !cgroup->kills.counted)
        cgroup = cgroup->parent;
    return cgroup;
}

Cgroup *kill_sweep_of(Cgroup *cgroup)
{
    Cgroup *found = NULL;

    for (; cgroup; cgroup = cgroup->parent)
        if (cgroup->limits.dies_whole)
            found = cgroup;
    return found;
}

bool kill_counter_is_lost(const Model *model, const Cgroup *counter, double now)
{
    return !counter || counter->gone || kill_is_recent(model, counter->kills.lost_time, now);
}
