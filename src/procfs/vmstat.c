#include "procfs/vmstat.h"

#include <math.h>
#include <unistd.h>

#include "base/macros.h"
#include "procfs/scan.h"

typedef struct VmstatKeys {
    double oom_kills;
    double stolen_anon;
    double stolen_file;
    double collapsed;
} VmstatKeys;

/* Unlike the other files, this one comes a page at a time, and the kernel sums it all for each. */
Vmstat vmstat_read(int vmstat_fd)
{
    static const ScanKey keys[] = {
        SCAN_KEY("pgsteal_anon ", VmstatKeys, stolen_anon),
        SCAN_KEY("pgsteal_file ", VmstatKeys, stolen_file),
        SCAN_KEY("oom_kill ", VmstatKeys, oom_kills),
        SCAN_KEY("thp_collapse_alloc ", VmstatKeys, collapsed),
    };
    VmstatKeys found = { NAN, NAN, NAN, NAN };
    char text[16384];
    size_t used = 0;

    for (ssize_t length; isnan(found.collapsed + found.oom_kills) &&
                         (length = pread(vmstat_fd, text + used, sizeof text - 1 - used, (off_t)used)) > 0;) {
        text[used += (size_t)length] = '\0';
        if (text[used - 1] == '\n')
            scan_keys(text, keys, ARRAY_SIZE(keys), &found);
    }
    return (Vmstat){ found.oom_kills, found.stolen_anon + fmax(found.collapsed, 0), found.stolen_file };
}
