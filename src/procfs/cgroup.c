#include "procfs/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "procfs/mountinfo.h"
#include "procfs/scan.h"

typedef struct Stat {
    double active_file;
    double inactive_file;
    double slab_reclaimable;
    double swap_cached;
    double swap;
    double zswap;
    double zswapped;
    double kernel;
    double kernel_stack;
    double page_tables;
    double per_cpu;
    double slab_unreclaimable;
    MemoryKinds kinds;
} Stat;

enum {
    STAT_MAX_BYTES = 8192
};

double cgroup_parse_bytes(const char *text)
{
    uint64_t bytes;

    if (skip_prefix(text, "max"))
        return INFINITY;
    if (!scan_number(&text, &bytes) || (*text != '\n' && *text != '\0'))
        return NAN;
    /* v1 writes the largest multiple of the page size below 2^63. */
    return bytes >= UINT64_C(1) << 62 ? INFINITY : (double)bytes;
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* The files are not read at one instant. Unlike fmax(), this keeps an unknown figure unknown. */
static double not_negative(double value)
{
    return value < 0 ? 0 : value;
}

void cgroup_parse_stat(const char *text, CgroupVersion version, double kernel_bytes, CgroupUsage *usage)
{
    /* Not "file", which includes tmpfs and locked pages: those cannot be dropped. */
    static const ScanKey v2_keys[] = {
        SCAN_KEY("active_file ", Stat, active_file),
        SCAN_KEY("inactive_file ", Stat, inactive_file),
        SCAN_KEY("slab_reclaimable ", Stat, slab_reclaimable),
        SCAN_KEY("swapcached ", Stat, swap_cached), /* charged to both memory and swap */
        SCAN_KEY("anon ", Stat, kinds.anon_bytes),
        SCAN_KEY("shmem ", Stat, kinds.shmem_bytes),
        SCAN_KEY("sock ", Stat, kinds.socket_bytes),
        SCAN_KEY("zswap ", Stat, zswap),
        SCAN_KEY("zswapped ", Stat, zswapped),
        SCAN_KEY("kernel ", Stat, kernel),
        SCAN_KEY("kernel_stack ", Stat, kernel_stack),
        SCAN_KEY("pagetables ", Stat, page_tables),
        SCAN_KEY("percpu ", Stat, per_cpu),
        SCAN_KEY("slab_unreclaimable ", Stat, slab_unreclaimable),
    };
    static const ScanKey v1_keys[] = {
        SCAN_KEY("total_active_file ", Stat, active_file),
        SCAN_KEY("total_inactive_file ", Stat, inactive_file),
        SCAN_KEY("total_swap ", Stat, swap),
        SCAN_KEY("total_rss ", Stat, kinds.anon_bytes),
        SCAN_KEY("total_shmem ", Stat, kinds.shmem_bytes),
    };
    Stat stat = { 0 };

    if (version == CGROUP_V2) {
        scan_keys(text, v2_keys, ARRAY_SIZE(v2_keys), &stat);
        /* The total is new in Linux 5.18. */
        stat.kinds.kernel_bytes =
            isnan(stat.kernel) ? stat.kernel_stack + stat.slab_unreclaimable + or_zero(stat.page_tables) +
                                     or_zero(stat.per_cpu)
                               : not_negative(stat.kernel - stat.slab_reclaimable - or_zero(stat.zswap));
    } else {
        scan_keys(text, v1_keys, ARRAY_SIZE(v1_keys), &stat);
        usage->swap_bytes = stat.swap;
        /* v1 does not split kernel memory. Where there is much of it, it is cached dentries and inodes. */
        stat.slab_reclaimable = stat.kinds.kernel_bytes = kernel_bytes;
        stat.kinds.socket_bytes = NAN;
    }
    usage->kinds = stat.kinds;
    usage->zswap_bytes = or_zero(stat.zswap);
    usage->zswapped_bytes = or_zero(stat.zswapped);
    usage->working_set_bytes = not_negative(usage->usage_bytes - stat.inactive_file);
    usage->pinned_bytes = not_negative(usage->usage_bytes - stat.inactive_file - stat.active_file -
                                       or_zero(stat.slab_reclaimable) - or_zero(stat.swap_cached));
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=1234" */
static double parse_stall_seconds(const char *text, const char *kind)
{
    const char *cursor = scan_find_line(text, kind);
    uint64_t microseconds;

    if (!cursor || !scan_skip_words(&cursor, 3) || !(cursor = skip_prefix(cursor, " total=")) ||
        !scan_number(&cursor, &microseconds))
        return NAN;
    return (double)microseconds / 1e6;
}

void pressure_parse(const char *text, MemoryEvents *events)
{
    events->pressure_some_seconds = parse_stall_seconds(text, "some ");
    events->pressure_full_seconds = parse_stall_seconds(text, "full ");
}

static double read_bytes(int directory_fd, const char *name, double if_absent)
{
    char text[32];
    ssize_t length = file_read_once_at(directory_fd, name, text, sizeof text);

    return length >= 0 ? cgroup_parse_bytes(text) : length == -ENOENT ? if_absent : NAN;
}

int cgroup_read_charge(int root_fd, const char *folder, CgroupVersion version, double *ret_bytes)
{
    char path[PATH_MAX], text[32];

    snprintf(path, sizeof path, "%s/memory.%s", folder, version == CGROUP_V2 ? "current" : "usage_in_bytes");
    ssize_t length = file_read_once_at(root_fd, path, text, sizeof text);
    if (length < 0)
        return (int)length;
    double bytes = cgroup_parse_bytes(text);
    if (!isfinite(bytes))
        return -EBADMSG;
    *ret_bytes = bytes;
    return 0;
}

int cgroup_read_usage(int directory_fd, CgroupVersion version, bool host_has_swap, double charge_bytes,
                      CgroupUsage *ret)
{
    CgroupUsage usage = { .usage_bytes = charge_bytes };
    double kernel_bytes = 0;
    char text[STAT_MAX_BYTES];
    ssize_t length = file_read_once_at(directory_fd, "memory.stat", text, sizeof text);

    if (length < 0)
        return (int)length;
    if (version == CGROUP_V1)
        kernel_bytes = read_bytes(directory_fd, "memory.kmem.usage_in_bytes", 0);
    else if (host_has_swap)
        usage.swap_bytes = read_bytes(directory_fd, "memory.swap.current", NAN);
    cgroup_parse_stat(text, version, kernel_bytes, &usage);
    if (!host_has_swap && isnan(usage.swap_bytes))
        usage.swap_bytes = 0;
    if (isnan(usage.pinned_bytes))
        return -EBADMSG;
    *ret = usage;
    return 0;
}

void cgroup_read_events(int directory_fd, CgroupVersion version, MemoryEvents *ret)
{
    const char *name = version == CGROUP_V2 ? "memory.events" : "memory.oom_control";
    char text[512];

    *ret = (MemoryEvents){ NAN, NAN, NAN };
    if (file_read_once_at(directory_fd, name, text, sizeof text) > 0)
        ret->oom_kills = scan_value(text, "oom_kill ");
    if (version == CGROUP_V2 && file_read_once_at(directory_fd, "memory.pressure", text, sizeof text) > 0)
        pressure_parse(text, ret);
}

int cgroup_read_oom_counts(int root_fd, const char *folder, CgroupVersion version, bool own, OomCounts *ret)
{
    char path[PATH_MAX], text[512];

    snprintf(path, sizeof path, "%s/%s", folder,
             version == CGROUP_V1 ? "memory.oom_control"
             : own                ? "memory.events.local"
                                  : "memory.events");
    ssize_t length = file_read_once_at(root_fd, path, text, sizeof text);
    if (length == -ENOENT && version == CGROUP_V2 && own)
        return cgroup_read_oom_counts(root_fd, folder, version, false, ret);
    if (length < 0)
        return (int)length;
    *ret = (OomCounts){ scan_value(text, "oom_kill "), scan_value(text, "oom ") };
    return isnan(ret->kills) ? -EBADMSG : 0;
}

static void lower_to_inherited(const char *stat, const char *key, double *limit)
{
    const char *value = scan_find_line(stat, key);

    if (value)
        *limit = fmin(*limit, cgroup_parse_bytes(value));
}

void cgroup_read_limits(int directory_fd, CgroupVersion version, bool top, CgroupLimits *ret)
{
    char stat[STAT_MAX_BYTES];

    *ret = (CgroupLimits){ INFINITY, INFINITY, INFINITY, INFINITY, .may_swap = true };
    if (version == CGROUP_V2) {
        ret->max_bytes = read_bytes(directory_fd, "memory.max", INFINITY);
        ret->high_bytes = read_bytes(directory_fd, "memory.high", INFINITY);
        ret->swap_max_bytes = read_bytes(directory_fd, "memory.swap.max", INFINITY);
        ret->may_zswap = read_bytes(directory_fd, "memory.zswap.max", 0) > 0;
        ret->dies_whole = read_bytes(directory_fd, "memory.oom.group", 0) == 1;
        return;
    }
    ret->max_bytes = read_bytes(directory_fd, "memory.limit_in_bytes", INFINITY);
    ret->combined_max_bytes = read_bytes(directory_fd, "memory.memsw.limit_in_bytes", INFINITY);
    ret->may_swap = read_bytes(directory_fd, "memory.swappiness", 1) != 0;
    if (top && file_read_once_at(directory_fd, "memory.stat", stat, sizeof stat) > 0) {
        lower_to_inherited(stat, "hierarchical_memory_limit ", &ret->max_bytes);
        lower_to_inherited(stat, "hierarchical_memsw_limit ", &ret->combined_max_bytes);
    }
}

/* "4:memory:/system.slice/a.service" or "0::/a:b". A path may hold colons, but no newline. */
const char *cgroup_next_membership(char **cursor, const char **ret_controllers)
{
    for (char *line; (line = strsep(cursor, "\n"));) {
        strsep(&line, ":");
        *ret_controllers = strsep(&line, ":");
        if (line && line[0] == '/')
            return line;
    }
    return NULL;
}

CgroupMembership cgroup_parse_membership(char *text, CgroupVersion version)
{
    CgroupMembership membership = { 0 };
    const char *controllers, *path;

    while ((path = cgroup_next_membership(&text, &controllers))) {
        bool unified = controllers[0] == '\0';

        if (unified ? version == CGROUP_V2 : version == CGROUP_V1 && options_contain(controllers, "memory"))
            membership.memory = path;
        if (streq(controllers, "name=systemd") || (unified && !membership.systemd))
            membership.systemd = path;
    }
    return membership;
}
