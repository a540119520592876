/* The memory controller's files, for cgroup v1 and v2, brought to one meaning. Figures are NAN where the
 * kernel gave none, and a limit that is not set is INFINITY. */
#pragma once

#include <stdbool.h>

#include "procfs/host.h"

typedef enum CgroupVersion {
    CGROUP_NONE,
    CGROUP_V1,
    CGROUP_V2,
} CgroupVersion;

typedef struct CgroupUsage {
    double usage_bytes;       /* the whole charge */
    double working_set_bytes; /* less the inactive file cache */
    double pinned_bytes;      /* less all that the kernel can drop */
    double swap_bytes;
    MemoryKinds kinds;
    double zswap_bytes; /* what the next takes of the charge, compressed; 0 if unknown */
    double zswapped_bytes;
} CgroupUsage;

typedef struct CgroupLimits {
    double max_bytes;
    double high_bytes;
    double swap_max_bytes;     /* v2 */
    double combined_max_bytes; /* v1: memory plus swap */
    bool may_swap;             /* v1 has a swappiness of its own */
    bool may_zswap;            /* and be charged for it */
    bool dies_whole;           /* v2: an OOM kill takes every process in and below it */
} CgroupLimits;

/* Kept by the host too. */
typedef struct MemoryEvents {
    double oom_kills;
    double pressure_some_seconds;
    double pressure_full_seconds;
} MemoryEvents;

/* A number of bytes, "max", or v1's huge stand-in for it. NAN for anything else. */
double cgroup_parse_bytes(const char *text);

/* Fills in the working set, the pinned bytes and their kinds, and for v1 swap, from `usage_bytes` and
 * memory.stat. */
void cgroup_parse_stat(const char *text, CgroupVersion version, double kernel_bytes, CgroupUsage *usage);

void pressure_parse(const char *text, MemoryEvents *events);

/* Readers return 0 or a negative errno. `folder` is relative to `root_fd`. */
int cgroup_read_charge(int root_fd, const char *folder, CgroupVersion version, double *ret_bytes);
int cgroup_read_usage(int directory_fd, CgroupVersion version, bool host_has_swap, double charge_bytes,
                      CgroupUsage *ret);
void cgroup_read_events(int directory_fd, CgroupVersion version, MemoryEvents *ret);

typedef struct OomCounts {
    double kills;
    double limit_hits; /* times that reclaim failed at the cgroup's own limit; NAN under v1 */
} OomCounts;

/* `own` leaves out the cgroups below, which v1 and early v2 always do. */
int cgroup_read_oom_counts(int root_fd, const char *folder, CgroupVersion version, bool own, OomCounts *ret);

/* `top` says that the cgroup's ancestors cannot be seen. v1 can still tell their limits. */
void cgroup_read_limits(int directory_fd, CgroupVersion version, bool top, CgroupLimits *ret);

/* The paths in /proc/PID/cgroup; NULL where there is none. */
typedef struct CgroupMembership {
    const char *memory;  /* in the hierarchy that has the memory controller */
    const char *systemd; /* in the one that systemd tracks units with */
} CgroupMembership;

/* Cuts the text up in place. */
CgroupMembership cgroup_parse_membership(char *text, CgroupVersion version);

/* Returns the path of the next "ID:CONTROLLERS:PATH" line, cut in place, or NULL after the last. */
const char *cgroup_next_membership(char **cursor, const char **ret_controllers);
