#include "model/health.h"

#include "procfs/process.h"

const char *const saved_file_names[SAVED_COUNT] = {
    [SAVED_STATE] = "state",
    [SAVED_INCIDENTS] = "incidents",
    [SAVED_HISTORY] = "history",
    [SAVED_NOTIFICATIONS] = "notifications",
};

const char *const source_file_names[SOURCE_COUNT] = {
    [SOURCE_STAT] = "stat",
    [SOURCE_STATM] = "statm",
    [SOURCE_STATUS] = "status",
    [SOURCE_LIMITS] = "limits",
    [SOURCE_CGROUP] = "cgroup",
    [SOURCE_CMDLINE] = "cmdline",
    [SOURCE_SMAPS_ROLLUP] = "smaps_rollup",
    [SOURCE_MEMINFO] = "meminfo",
    [SOURCE_CGROUPFS] = "cgroupfs",
    [SOURCE_HSPERFDATA] = "hsperfdata",
};

const char *const bound_names[BOUND_COUNT] = {
    [BOUND_GROUPS] = "groups",
    [BOUND_EMPTY_GROUPS] = "empty_groups",
    [BOUND_CGROUPS] = "cgroups",
    [BOUND_TRACKED_CGROUPS] = "tracked_cgroups",
    [BOUND_REGEX] = "regex",
    [BOUND_PSS_BUDGET] = "pss_budget",
    [BOUND_PSS_SIZE] = "pss_size",
    [BOUND_URGENT] = "urgent",
    [BOUND_POOLS] = "pools",
    [BOUND_EXPORTED_POOLS] = "exported_pools",
    [BOUND_AGENTS] = "agents",
    [BOUND_EXPORTED_AGENTS] = "exported_agents",
    [BOUND_AGENT_CONNECTIONS] = "agent_connections",
    [BOUND_AGENT_LINE] = "agent_line",
    [BOUND_HEAP_REQUESTS] = "heap_requests",
    [BOUND_REPLIES] = "replies",
    [BOUND_COLLECT_REQUESTS] = "collect_requests",
    [BOUND_INCIDENTS] = "incidents",
    [BOUND_INCIDENT_GROUPS] = "incident_groups",
    [BOUND_WATCHES] = "watches",
    [BOUND_LONG_HISTORIES] = "long_histories",
    [BOUND_DESCRIPTORS] = "descriptors",
    [BOUND_CONNECTIONS] = "connections",
    [BOUND_SLOW_CLIENTS] = "slow_clients",
    [BOUND_PASSWORD_CHECKS] = "password_checks",
    [BOUND_WORKERS] = "workers",
    [BOUND_USERS] = "users",
    [BOUND_SHARING_BUDGET] = "sharing_budget",
    [BOUND_SURVEYS] = "surveys",
    [BOUND_HISTORY] = "history",
    [BOUND_BRIEF_LIVES] = "brief_lives",
    [BOUND_NOTIFICATIONS] = "notifications",
    [BOUND_MEMORY] = "memory",
};

void health_count_failure(Health *health, SourceFile file, int error)
{
    if (procfs_gone(error))
        return;
    if (procfs_denied(error))
        health->denied_reads[file]++;
    else if (error == -EMFILE || error == -ENFILE)
        health->bound_hits[BOUND_DESCRIPTORS]++;
    else if (error == -ENOMEM)
        health->bound_hits[BOUND_MEMORY]++;
    else
        health->malformed_reads[file]++;
}
