#include "procfs/host.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

#include "base/macros.h"
#include "procfs/scan.h"

int meminfo_parse(const char *text, Meminfo *ret)
{
    static const ScanKey keys[] = {
        SCAN_KEY("MemTotal:", Meminfo, total_bytes),
        SCAN_KEY("MemAvailable:", Meminfo, available_bytes),
        SCAN_KEY("MemFree:", Meminfo, free_bytes),
        SCAN_KEY("Inactive(file):", Meminfo, inactive_file_bytes),
        SCAN_KEY("SwapTotal:", Meminfo, swap_total_bytes),
        SCAN_KEY("SwapFree:", Meminfo, swap_free_bytes),
    };
    Meminfo info;

    scan_keys(text, keys, ARRAY_SIZE(keys), &info);
    if (isnan(info.total_bytes + info.available_bytes + info.swap_total_bytes + info.swap_free_bytes))
        return -EBADMSG;
    info.available_bytes = fmin(info.available_bytes, info.total_bytes);
    info.swap_free_bytes = fmin(info.swap_free_bytes, info.swap_total_bytes);
    *ret = info;
    return 0;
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
