/* What the daemon reports about itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum SourceFile {
    SOURCE_STAT,
    SOURCE_STATM,
    SOURCE_STATUS,
    SOURCE_LIMITS,
    SOURCE_CGROUP,
    SOURCE_CMDLINE,
    SOURCE_SMAPS_ROLLUP,
    SOURCE_MEMINFO,
    SOURCE_CGROUPFS,
    SOURCE_HSPERFDATA,
    SOURCE_COUNT,
} SourceFile;

typedef enum Bound {
    BOUND_GROUPS,
    BOUND_EMPTY_GROUPS,
    BOUND_CGROUPS,
    BOUND_TRACKED_CGROUPS,
    BOUND_REGEX,
    BOUND_PSS_BUDGET,
    BOUND_PSS_SIZE,
    BOUND_URGENT,
    BOUND_POOLS,
    BOUND_EXPORTED_POOLS,
    BOUND_AGENTS,
    BOUND_EXPORTED_AGENTS,
    BOUND_AGENT_CONNECTIONS,
    BOUND_AGENT_LINE,
    BOUND_HEAP_REQUESTS,
    BOUND_REPLIES,
    BOUND_COLLECT_REQUESTS,
    BOUND_INCIDENTS,
    BOUND_INCIDENT_GROUPS,
    BOUND_WATCHES,
    BOUND_LONG_HISTORIES,
    BOUND_DESCRIPTORS,
    BOUND_CONNECTIONS,
    BOUND_SLOW_CLIENTS,
    BOUND_PASSWORD_CHECKS,
    BOUND_WORKERS,
    BOUND_USERS,
    BOUND_MEMORY,
    BOUND_SURVEYS,
    BOUND_SHARING_BUDGET,
    BOUND_HISTORY,
    BOUND_BRIEF_LIVES,
    BOUND_NOTIFICATIONS,
    BOUND_COUNT,
} Bound;

typedef enum SavedFile {
    SAVED_STATE,
    SAVED_INCIDENTS,
    SAVED_HISTORY,
    SAVED_NOTIFICATIONS,
    SAVED_COUNT,
} SavedFile;

extern const char *const saved_file_names[SAVED_COUNT];
extern const char *const source_file_names[SOURCE_COUNT];
extern const char *const bound_names[BOUND_COUNT];

/* NAN where unknown. */
typedef struct OwnUsage {
    double cpu_seconds;
    double resident_bytes;
    double virtual_bytes;
    double open_descriptors;
    double max_descriptors;
    double start_unix_time;
} OwnUsage;

typedef struct Health {
    uint64_t polls;
    uint64_t missed_polls;
    uint64_t denied_reads[SOURCE_COUNT];
    uint64_t malformed_reads[SOURCE_COUNT];
    uint64_t bound_hits[BOUND_COUNT];
    uint64_t refused_messages;
    uint64_t dropped_log_lines;
    uint64_t wrong_passwords;
    uint64_t reply_bytes;
    uint64_t sent_notifications;
    uint64_t failed_notifications; /* tries */
    unsigned waiting_notifications;
    unsigned agents;
    unsigned held_descriptors;
    unsigned cgroup_version;
    unsigned missing_sockets;
    bool processes_hidden;
    bool save_failing[SAVED_COUNT];
    bool reload_failed;
    bool access_failed; /* the same, for --web.config.file */
    OwnUsage own;
} Health;

/* Files a read's negative errno under its cause. A target that has gone is no fault, and is not counted. */
void health_count_failure(Health *health, SourceFile file, int error);
