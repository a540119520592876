#include "cli/sizeof/gauge.h"

#include <fcntl.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/jvm/collection.h"
#include "cli/jvm/heap-columns.h"
#include "procfs/jvm.h"
#include "procfs/process.h"

#define SAMPLE_GAP_MICROSECONDS 100000

/* How long the daemon's clock may stand still beyond its own interval. */
#define STALL_SECONDS 30

/* Start times have a hundredth of a second, and move a little when the wall clock is slewed. */
#define SAME_START_SECONDS 1.0

/* G1 and Shenandoah count the gaps that they leave in regions as used, which moves a reading by up to 70 KiB
 * in a small heap. The rest is for what a JVM makes for itself. */
#define HEAP_GRANULE_BYTES (256 * KIB)

/* The kernel adds up its counts of pages in batches of this many. */
#define COUNTER_BATCH_PAGES 32

#define HUGE_PAGE_FOLDER "/sys/kernel/mm/transparent_hugepage/"

/* Five seconds of /proc. A collection pauses the JVM, and an idle process's poll takes seconds. */
static const size_t max_samples[] = { [GAUGE_COLLECTION] = 12, [GAUGE_PROCFS] = 50, [GAUGE_DAEMON] = 12 };

static int report_exit(const Gauge *gauge, Error *error)
{
    return error_set(error, -ESRCH, "process %d has exited", gauge->pid);
}

static bool is_local(const Gauge *gauge)
{
    ProcStat stat;

    return gauge->directory_fd >= 0 && proc_stat_read(gauge->directory_fd, &stat) == 0 &&
           fabs(clock_boot_unix_time() + proc_start_time(&stat) - gauge->start_time_seconds) <
               SAME_START_SECONDS;
}

static void warn_of_jvm(const Gauge *gauge)
{
    log_warning("process %d is a JVM, whose consumption includes garbage and omits objects put in heap that "
                "it already had; for a true figure run memmond, and: jcmd %d JVMTI.agent_load %s",
                gauge->pid, gauge->pid, LIBDIR "/libmemmon-jvm.so");
}

int gauge_open(Gauge *gauge, bool needs_daemon, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;

    gauge->directory_fd = proc_open_local(gauge->pid);
    gauge->source = GAUGE_PROCFS;

    int r = client_await_process(gauge->client, gauge->pid, &process, error);
    if (r < 0 && (needs_daemon || r == -ENOENT))
        return r;
    if (r < 0 && gauge->directory_fd < 0)
        return error_set(error, -ESRCH, "there is no process %d", gauge->pid);
    if (r < 0) {
        if (proc_is_jvm(gauge->directory_fd))
            warn_of_jvm(gauge);
        return 0;
    }

    gauge->start_time_seconds = member_number(process, "start_time_seconds");
    if (strstr(member_or_empty(process, "agent"), "jvm")) {
        gauge->source = GAUGE_COLLECTION;
        return 0;
    }
    if (!is_local(gauge))
        gauge->source = GAUGE_DAEMON;
    gauge->counts_collections = *member_or_empty(process, "jvm_status");
    if (gauge->counts_collections)
        warn_of_jvm(gauge);
    return 0;
}

void gauge_done(Gauge *gauge)
{
    closep(&gauge->directory_fd);
}

static int get_process(const Gauge *gauge, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;

    int r = client_get_process(gauge->client, gauge->pid, &process, error);
    if (r < 0)
        return r == -ENOENT ? report_exit(gauge, error) : r;
    if (fabs(member_number(process, "start_time_seconds") - gauge->start_time_seconds) >= SAME_START_SECONDS)
        return report_exit(gauge, error);
    *ret = TAKE_POINTER(process);
    return 0;
}

/* Gives the process as the daemon has read it since this call. A reply's time is that of the latest poll,
 * which may have skipped an idle process, so the whole of its back-off has to pass. */
static int get_fresh_process(const Gauge *gauge, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *stale = NULL;

    int r = get_process(gauge, &stale, error);
    if (r < 0)
        return r;

    double back_off = member_number(stale, "poll_interval_seconds");
    double deadline = clock_since_boot() + 2 * back_off + STALL_SECONDS;
    while (clock_since_boot() < deadline) {
        CLEANUP(cJSON_Deletep) cJSON *process = NULL;

        usleep(SAMPLE_GAP_MICROSECONDS);
        if ((r = get_process(gauge, &process, error)) < 0)
            return r;
        if (member_number(process, "time") > member_number(stale, "time") + back_off) {
            *ret = TAKE_POINTER(process);
            return 0;
        }
    }
    return error_set(error, -ETIMEDOUT, "the daemon has stopped polling process %d", gauge->pid);
}

static int sample_procfs(const Gauge *gauge, double *ret_bytes, Error *error)
{
    ProcStatus status;

    int r = proc_status_read(gauge->directory_fd, &status);
    if (r == 0 && isnan(status.anon_bytes)) {
        pid_t thread = proc_find_live_thread(gauge->directory_fd);
        CLEANUP(closep) int thread_fd = thread > 0 ? proc_open_thread(gauge->directory_fd, thread) : -ESRCH;

        r = thread_fd < 0 ? thread_fd : proc_status_read(thread_fd, &status);
    }
    if (procfs_gone(r))
        return report_exit(gauge, error);
    if (r < 0)
        return error_set(error, -EIO, "cannot read /proc/%d/status: %s", gauge->pid, strerror(-r));
    *ret_bytes = status.anon_bytes + (isnan(status.swap_bytes) ? 0 : status.swap_bytes);
    return 0;
}

static int sample(const Gauge *gauge, double *ret_bytes, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *reply = NULL;

    if (gauge->source == GAUGE_PROCFS)
        return sample_procfs(gauge, ret_bytes, error);

    int r = gauge->source == GAUGE_DAEMON
                ? get_fresh_process(gauge, &reply, error)
                : collection_force(gauge->client, gauge->pid, gauge->timeout_seconds, &reply, error);
    if (r >= 0)
        *ret_bytes = member_number(reply, "consumption_bytes");
    return r;
}

/* Where the kernel hands out huge pages unasked, a heap grows by one at a time. Another host's are unknown.
 */
static double granule_bytes(const Gauge *gauge)
{
    char text[128];

    if (gauge->source == GAUGE_COLLECTION)
        return HEAP_GRANULE_BYTES;
    if (gauge->source == GAUGE_PROCFS &&
        file_read_once_at(AT_FDCWD, HUGE_PAGE_FOLDER "enabled", text, sizeof text) > 0 &&
        strstr(text, "[always]") &&
        file_read_once_at(AT_FDCWD, HUGE_PAGE_FOLDER "hpage_pmd_size", text, sizeof text) > 0)
        return strtod(text, NULL);
    return COUNTER_BATCH_PAGES * (double)sysconf(_SC_PAGESIZE);
}

int gauge_read(const Gauge *gauge, Level *ret, Error *error)
{
    Level level = { .granule_bytes = granule_bytes(gauge) };

    while (!level_is_settled(&level) && level.samples < max_samples[gauge->source]) {
        double bytes = NAN;

        if (level.samples > 0)
            usleep(SAMPLE_GAP_MICROSECONDS);
        int r = sample(gauge, &bytes, error);
        if (r < 0)
            return r;
        if (!isfinite(bytes))
            return error_set(error, -ENODATA, "the consumption of process %d is unknown", gauge->pid);
        level_sample(&level, clock_since_boot(), bytes);
    }
    *ret = level;
    return 0;
}

int gauge_count_collections(const Gauge *gauge, double *ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;

    int r = gauge->counts_collections ? get_fresh_process(gauge, &process, error) : 0;
    if (r < 0)
        return r;
    *ret = member_number(jvm_find_heap(process), "collections_total");
    return 0;
}
