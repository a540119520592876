/* Tells an OOM kill of a child from any other SIGKILL, by the kernel's count of such kills. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "procfs/cgroup.h"

typedef struct OomCounter {
    CgroupVersion version; /* CGROUP_NONE if only the host's count can be read */
    char folder[PATH_MAX];
    double kills_before;
    double kills_latest;
} OomCounter;

/* Before the child is started, in the same cgroup. */
void oom_counter_start(OomCounter *counter);

/* Now and then, so that kills which the child has outlived are not taken for its own. */
void oom_counter_update(OomCounter *counter, pid_t child);

bool oom_counter_has_risen(const OomCounter *counter);
