/* Tells an OOM kill of a child from any other SIGKILL, by the kernel's count of such kills. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "procfs/cgroup.h"

typedef struct Witness {
    CgroupVersion version; /* CGROUP_NONE if only the host's count can be read */
    char folder[PATH_MAX];
    double kills_before;
    double kills_latest;
} Witness;

/* Before the child is started, in the same cgroup. */
void witness_start(Witness *witness);

/* Now and then, so that kills which the child has outlived are not taken for its own. */
void witness_look(Witness *witness, pid_t child);

bool witness_saw_oom_kill(const Witness *witness);
