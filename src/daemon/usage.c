#include "daemon/usage.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "procfs/process.h"

/* Listing 2,000 descriptors costs as much as a whole poll. */
#define COUNT_PERIOD_SECONDS 15

void usage_open(UsageReader *reader, OwnUsage *usage, double max_descriptors)
{
    *reader = (UsageReader){
        .statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
        .descriptors_fd = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        .count_time = -INFINITY,
    };
    *usage = (OwnUsage){ NAN, NAN, NAN, NAN, max_descriptors, clock_seconds(CLOCK_REALTIME) };
}

void usage_close(UsageReader *reader)
{
    closep(&reader->statm_fd);
    closep(&reader->descriptors_fd);
}

static int count_entry(UNUSED const struct dirent64 *entry, void *count)
{
    ++*(double *)count;
    return 0;
}

static void count_descriptors(UsageReader *reader, double time, OwnUsage *usage)
{
    struct stat status;
    double count = 0;

    /* From Linux 6.2 the folder's size is the count. */
    if (fstat(reader->descriptors_fd, &status) == 0 && status.st_size > 0) {
        usage->open_descriptors = (double)status.st_size;
    } else if (time - reader->count_time >= COUNT_PERIOD_SECONDS) {
        reader->count_time = time;
        usage->open_descriptors =
            directory_list(reader->descriptors_fd, count_entry, &count) < 0 ? NAN : count;
    }
}

void usage_read(UsageReader *reader, double time, OwnUsage *usage)
{
    double page_bytes = (double)sysconf(_SC_PAGESIZE);
    char text[160];
    ProcStatm statm;

    usage->cpu_seconds = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    if (file_read_once(reader->statm_fd, text, sizeof text) > 0 && proc_statm_parse(text, &statm) == 0) {
        usage->resident_bytes = (double)statm.resident_pages * page_bytes;
        usage->virtual_bytes = (double)statm.virtual_pages * page_bytes;
    }
    count_descriptors(reader, time, usage);
}
