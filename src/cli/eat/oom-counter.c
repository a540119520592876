#include "cli/eat/oom-counter.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "procfs/fate.h"
#include "procfs/scan.h"

/* NAN if it cannot be read. It needs no heap. */
static double count_kills(const OomCounter *counter)
{
    char text[16 << 10];
    OomCounts counts;

    if (counter->version == CGROUP_NONE)
        return file_read_once_at(AT_FDCWD, "/proc/vmstat", text, sizeof text) < 0
                   ? NAN
                   : scan_value(text, "oom_kill ");
    return cgroup_read_oom_counts(AT_FDCWD, counter->folder, counter->version, false, &counts) < 0
               ? NAN
               : counts.kills;
}

static bool try_cgroup(OomCounter *counter, CgroupVersion version, const char *mount)
{
    char text[PATH_MAX];

    if (file_read_once_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof text) < 0)
        return false;
    const char *path = cgroup_parse_membership(text, version).memory;

    /* In a cgroup namespace "/" may not be what is mounted, and v1's root counts only its own kills. */
    if (!path || (version == CGROUP_V1 && streq(path, "/")))
        return false;
    counter->version = version;
    snprintf(counter->folder, sizeof counter->folder, "%s%s", mount, path);
    return !isnan(count_kills(counter));
}

void oom_counter_start(OomCounter *counter)
{
    if (!try_cgroup(counter, CGROUP_V2, "/sys/fs/cgroup") &&
        !try_cgroup(counter, CGROUP_V1, "/sys/fs/cgroup/memory"))
        counter->version = CGROUP_NONE;
    counter->kills_before = counter->kills_latest = count_kills(counter);
}

/* The kernel counts a kill just before it sends the signal, so a count is trusted only at the next look. */
void oom_counter_update(OomCounter *counter, pid_t child)
{
    CLEANUP(closep) int procfs_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    double kills = count_kills(counter);

    if (isnan(kills) || proc_fate(procfs_fd, child, ANY_START, NULL) != FATE_SPARED)
        return;
    counter->kills_before = counter->kills_latest;
    counter->kills_latest = kills;
}

bool oom_counter_has_risen(const OomCounter *counter)
{
    return count_kills(counter) > counter->kills_before;
}
