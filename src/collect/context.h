/* What the parts of the collector share. */
#pragma once

#include "base/worker.h"
#include "collect/hierarchy.h"
#include "collect/urgent.h"
#include "model/runtime.h"
#include "procfs/vmstat.h"

typedef struct HostFiles {
    int meminfo_fd;
    int vmstat_fd;
    int pressure_fd;
    int swappiness_fd;
    int sockstat_fd;
    int arcstats_fd;
    double settings_time; /* when those of the kernel are next read */
} HostFiles;

typedef struct Kills {
    int inotify_fd;
    Hashmap cgroup_by_watch;
    double explained; /* as much of the host's count as has been handed on; NAN until it is read */
    double check_time;
    bool watch_failure_logged;
} Kills;

/* For the reads that tell whose shared pages are. */
typedef struct SharingReads {
    double credit_seconds;
    size_t fork_cursor;
    SerialList candidates; /* what is left of a search for spools */
    double searched_bytes; /* the least that has been nobody's since it began */
} SharingReads;

/* Polls before which the kernel has changed processes without their running. */
typedef struct Disturbances {
    uint64_t count;
    double time; /* of the latest, as are the next two */
    Vmstat vmstat;
    double swap_free_bytes;
    uint32_t swaps; /* how often that has changed */
} Disturbances;

typedef struct CollectContext {
    Model *model;
    Worker *worker;
    RuntimeContext runtimes;
    int procfs_fd;
    unsigned max_held;
    unsigned max_stride;
    UrgentList urgent;
    HostFiles host_files;
    Disturbances disturbances;
    Kills kills;
    uint64_t earlyoom_serial; /* of the process whose thresholds the host has */

    Hierarchy hierarchy;
    double walk_time;       /* when the hierarchy is next walked */
    double surge_time;      /* the last poll in which any cgroup rose enough to wake its processes */
    double host_surge_time; /* likewise for the host */

    double boot_unix_time;     /* in whole seconds and never corrected, so that group names hold */
    unsigned rules_generation; /* tells a match made under earlier rules */
    uint64_t grouping_pass;
    bool regrouping;       /* after a reload, until every process has been matched again */
    bool grouping_pending; /* some process waits for a match, or for its parent's group */

    SharingReads sharing;
    double pss_credit_seconds;
    size_t pss_cursor;
    bool pss_started;
    bool pss_denial_logged;
} CollectContext;
