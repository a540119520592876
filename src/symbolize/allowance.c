#include "symbolize/allowance.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "procfs/cgroup.h"
#include "procfs/host.h"
#include "procfs/mountinfo.h"

/* Names are wanted most when the host is nearly full, and most programs need less than this. */
#define LEAST_HOST_ROOM_BYTES (64 << 20)

static void consider_cgroup(Allowance *allowance, const char *folder, CgroupVersion version, bool top)
{
    CLEANUP(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CgroupLimits limits;
    CgroupUsage usage = { 0 };
    double charge_bytes;

    cgroup_read_limits(fd, version, top, &limits);
    allowance->dies_alone &= !limits.dies_whole;
    if (!isfinite(limits.max_bytes) || cgroup_read_charge(fd, ".", version, &charge_bytes) < 0)
        return;
    if (cgroup_read_usage(fd, version, false, charge_bytes, &usage) < 0)
        usage.pinned_bytes = charge_bytes;
    allowance->room_bytes = fmin(allowance->room_bytes, fmax(limits.max_bytes - usage.pinned_bytes, 0));
}

/* From our own cgroup up to the one that is mounted. */
static void consider_mount(Allowance *allowance, const Mount *mount, CgroupVersion version)
{
    char text[8192], folder[PATH_MAX];

    if (file_read_once_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof text) < 0)
        return;
    const char *own = cgroup_parse_membership(text, version).memory;
    const char *below = own ? path_below(own, streq(mount->root, "/") ? "" : mount->root) : NULL;
    if (!below || snprintf(folder, sizeof folder, "%s%s", mount->point, below) >= (int)sizeof folder)
        return;

    for (;;) {
        char *slash = strrchr(folder + strlen(mount->point), '/');

        consider_cgroup(allowance, folder, version, !slash);
        if (!slash)
            return;
        *slash = '\0';
    }
}

static double host_room(void)
{
    char text[8192];
    Meminfo memory;

    if (file_read_once_at(AT_FDCWD, "/proc/meminfo", text, sizeof text) < 0 ||
        meminfo_parse(text, &memory) < 0)
        return INFINITY;
    return fmax(memory.available_bytes, LEAST_HOST_ROOM_BYTES);
}

Allowance allowance_find(void)
{
    /* Any other unit may have systemd's default OOMPolicy=stop, which cannot be seen from here. */
    Allowance allowance = { INFINITY, .dies_alone = getenv(SHIPPED_UNIT_VARIABLE) };
    CLEANUP(closep) int procfs_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(buffer_done) Buffer mounts = { 0 };
    Mount mount;

    (void)mountinfo_read(procfs_fd, &mounts); /* then no limit is known */
    for (char *cursor = mounts.data; mountinfo_next(&cursor, &mount);)
        if (streq(mount.type, "cgroup2"))
            consider_mount(&allowance, &mount, CGROUP_V2);
        else if (streq(mount.type, "cgroup") && options_contain(mount.options, "memory"))
            consider_mount(&allowance, &mount, CGROUP_V1);

    /* One that is the OOM killer's first choice can harm only itself on a full host. */
    if (!allowance.dies_alone)
        allowance.room_bytes = fmin(allowance.room_bytes, host_room());
    return allowance;
}
