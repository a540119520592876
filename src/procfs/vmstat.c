#include "procfs/vmstat.h"

#include <math.h>
#include <unistd.h>

#include "procfs/scan.h"

/* Unlike the other files, this one comes a page at a time. */
double vmstat_read_oom_kills(int vmstat_fd)
{
    char text[16384];
    size_t used = 0;
    double kills = NAN;

    for (ssize_t length;
         isnan(kills) && (length = pread(vmstat_fd, text + used, sizeof text - 1 - used, (off_t)used)) > 0;) {
        text[used += (size_t)length] = '\0';
        if (text[used - 1] == '\n')
            kills = scan_value(text, "oom_kill ");
    }
    return kills;
}
