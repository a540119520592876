#include "cli/eat/witness.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "procfs/fate.h"
#include "procfs/scan.h"

/* NAN if it cannot be read. It needs no heap. */
static double count_kills(const Witness *witness)
{
    char text[16 << 10];
    OomCounts counts;

    if (witness->version == CGROUP_NONE)
        return file_read_once_at(AT_FDCWD, "/proc/vmstat", text, sizeof text) < 0
                   ? NAN
                   : scan_value(text, "oom_kill ");
    return cgroup_read_oom_counts(AT_FDCWD, witness->folder, witness->version, false, &counts) < 0
               ? NAN
               : counts.kills;
}

static bool try_cgroup(Witness *witness, CgroupVersion version, const char *mount)
{
    char text[PATH_MAX];

    if (file_read_once_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof text) < 0)
        return false;
    const char *path = cgroup_parse_membership(text, version).memory;

    /* In a cgroup namespace "/" may not be what is mounted, and v1's root counts only its own kills. */
    if (!path || (version == CGROUP_V1 && streq(path, "/")))
        return false;
    witness->version = version;
    snprintf(witness->folder, sizeof witness->folder, "%s%s", mount, path);
    return !isnan(count_kills(witness));
}

void witness_start(Witness *witness)
{
    if (!try_cgroup(witness, CGROUP_V2, "/sys/fs/cgroup") &&
        !try_cgroup(witness, CGROUP_V1, "/sys/fs/cgroup/memory"))
        witness->version = CGROUP_NONE;
    witness->kills_before = witness->kills_latest = count_kills(witness);
}

/* The kernel counts a kill just before it sends the signal, so a count is trusted only at the next look. */
void witness_look(Witness *witness, pid_t child)
{
    CLEANUP(closep) int procfs_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    double kills = count_kills(witness);

    if (isnan(kills) || proc_fate(procfs_fd, child, ANY_START, NULL) != FATE_SPARED)
        return;
    witness->kills_before = witness->kills_latest;
    witness->kills_latest = kills;
}

bool witness_saw_oom_kill(const Witness *witness)
{
    return count_kills(witness) > witness->kills_before;
}
