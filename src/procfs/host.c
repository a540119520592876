#include "procfs/host.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

#include "base/macros.h"
#include "procfs/scan.h"

typedef struct MeminfoKeys {
    Meminfo info;
    double slab_bytes, page_table_bytes, stack_bytes, per_cpu_bytes, vmalloc_bytes;
    double buffer_bytes, swap_cache_bytes;
} MeminfoKeys;

int meminfo_parse(const char *text, Meminfo *ret)
{
    static const ScanKey keys[] = {
        SCAN_KEY("MemTotal:", MeminfoKeys, info.total_bytes),
        SCAN_KEY("MemAvailable:", MeminfoKeys, info.available_bytes),
        SCAN_KEY("MemFree:", MeminfoKeys, info.free_bytes),
        SCAN_KEY("Inactive(file):", MeminfoKeys, info.inactive_file_bytes),
        SCAN_KEY("SwapTotal:", MeminfoKeys, info.swap_total_bytes),
        SCAN_KEY("SwapFree:", MeminfoKeys, info.swap_free_bytes),
        SCAN_KEY("Buffers:", MeminfoKeys, buffer_bytes),
        SCAN_KEY("Cached:", MeminfoKeys, info.cache_bytes),
        SCAN_KEY("SwapCached:", MeminfoKeys, swap_cache_bytes),
        SCAN_KEY("Zswap:", MeminfoKeys, info.zswap_bytes),
        SCAN_KEY("Zswapped:", MeminfoKeys, info.zswapped_bytes),
        SCAN_KEY("CommitLimit:", MeminfoKeys, info.commit_limit_bytes),
        SCAN_KEY("Committed_AS:", MeminfoKeys, info.committed_bytes),
        SCAN_KEY("AnonPages:", MeminfoKeys, info.kinds.anon_bytes),
        SCAN_KEY("Shmem:", MeminfoKeys, info.kinds.shmem_bytes),
        SCAN_KEY("SUnreclaim:", MeminfoKeys, slab_bytes),
        SCAN_KEY("KernelStack:", MeminfoKeys, stack_bytes),
        SCAN_KEY("PageTables:", MeminfoKeys, page_table_bytes),
        SCAN_KEY("VmallocUsed:", MeminfoKeys, vmalloc_bytes),
        SCAN_KEY("Percpu:", MeminfoKeys, per_cpu_bytes),
    };
    MeminfoKeys found;

    scan_keys(text, keys, ARRAY_SIZE(keys), &found);
    Meminfo info = found.info;
    if (isnan(info.total_bytes + info.available_bytes + info.swap_total_bytes + info.swap_free_bytes))
        return -EBADMSG;
    info.available_bytes = fmin(info.available_bytes, info.total_bytes);
    info.swap_free_bytes = fmin(info.swap_free_bytes, info.swap_total_bytes);
    info.cache_bytes += found.buffer_bytes + found.swap_cache_bytes;
    /* Most kernels take their stacks from vmalloc. */
    info.kinds.kernel_bytes = found.slab_bytes + found.page_table_bytes + fmax(found.per_cpu_bytes, 0) +
                              fmax(found.stack_bytes, found.vmalloc_bytes);
    info.kinds.socket_bytes = NAN;
    *ret = info;
    return 0;
}

/* "c_min                           4    536870912": the name, a type and the value. */
static double arc_figure(const char *text, const char *name)
{
    const char *cursor = scan_find_line(text, name);
    uint64_t type, value;

    return cursor && scan_number(&cursor, &type) && scan_number(&cursor, &value) ? (double)value : NAN;
}

double arcstats_parse_shrinkable(const char *text)
{
    return fmax(arc_figure(text, "size ") - arc_figure(text, "c_min "), 0);
}

/* "TCP: inuse 1 orphan 0 tw 0 alloc 1 mem 206" */
static double protocol_pages(const char *text, const char *protocol)
{
    const char *line = scan_find_line(text, protocol), *cursor = line ? strstr(line, " mem ") : NULL;

    return cursor && cursor < strchrnul(line, '\n') ? scan_value(cursor, " mem ") : NAN;
}

double sockstat_parse_pages(const char *text)
{
    return protocol_pages(text, "TCP:") + protocol_pages(text, "UDP:");
}

/* "0.20 0.18 0.12 1/80 11206" */
int loadavg_parse_last_pid(const char *text, pid_t *ret)
{
    uint64_t pid;

    if (!scan_skip_words(&text, 4) || !scan_number(&text, &pid) || pid > INT_MAX)
        return -EBADMSG;
    *ret = (pid_t)pid;
    return 0;
}
