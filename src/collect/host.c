#include "collect/host.h"

#include <fcntl.h>
#include <math.h>

#include "base/file.h"
#include "collect/cgroups.h"
#include "collect/schedule.h"
#include "collect/sleep.h"
#include "model/host.h"
#include "procfs/process.h"
#include "procfs/scan.h"

enum {
    STRICT_OVERCOMMIT = 2,
    POLLS_BETWEEN_SETTINGS = 30,
};

int host_files_open(HostFiles *files, int procfs_fd)
{
    files->vmstat_fd = openat(procfs_fd, "vmstat", O_RDONLY | O_CLOEXEC);
    files->pressure_fd = openat(procfs_fd, "pressure/memory", O_RDONLY | O_CLOEXEC);
    files->swappiness_fd = openat(procfs_fd, "sys/vm/swappiness", O_RDONLY | O_CLOEXEC);
    files->sockstat_fd = openat(procfs_fd, "net/sockstat", O_RDONLY | O_CLOEXEC);
    files->meminfo_fd = openat(procfs_fd, "meminfo", O_RDONLY | O_CLOEXEC);
    return files->meminfo_fd < 0 ? -errno : 0;
}

void host_files_close(HostFiles *files)
{
    closep(&files->meminfo_fd);
    closep(&files->vmstat_fd);
    closep(&files->pressure_fd);
    closep(&files->swappiness_fd);
    closep(&files->sockstat_fd);
    closep(&files->arcstats_fd);
}

static void read_details(const CollectContext *context, Host *host, double oom_kills)
{
    const HostFiles *files = &context->host_files;
    char text[256];

    host->events = (MemoryEvents){ oom_kills, NAN, NAN };
    if (file_read_once(files->pressure_fd, text, sizeof text) > 0)
        pressure_parse(text, &host->events);
    cgroups_note_pressure(context->model, NULL, &host->stall, &host->events);
    host->swappiness =
        file_read_once(files->swappiness_fd, text, sizeof text) > 0 ? scan_value(text, "") : NAN;
}

static double read_setting(const CollectContext *context, const char *path)
{
    char text[32];

    return file_read_once_at(context->procfs_fd, path, text, sizeof text) > 0 ? scan_value(text, "") : NAN;
}

/* These seldom change, and ZFS may be loaded at any time. */
static void read_settings(CollectContext *context, Host *host)
{
    HostFiles *files = &context->host_files;

    host->is_strict = read_setting(context, "sys/vm/overcommit_memory") == STRICT_OVERCOMMIT;
    if (host->is_strict)
        host->commit_reserve_bytes = fmax(read_setting(context, "sys/vm/admin_reserve_kbytes"), 0) * KIB;
    if (files->arcstats_fd < 0)
        files->arcstats_fd = openat(context->procfs_fd, "spl/kstat/zfs/arcstats", O_RDONLY | O_CLOEXEC);
    files->settings_time =
        context->model->time + POLLS_BETWEEN_SETTINGS * context->model->settings->interval_seconds;
}

static int read_memory(CollectContext *context, Host *host, Meminfo *memory)
{
    const HostFiles *files = &context->host_files;
    bool settings_due = context->model->time >= files->settings_time;
    char text[8192];
    ssize_t length = file_read_once(files->meminfo_fd, text, sizeof text);
    int r = length < 0 ? (int)length : meminfo_parse(text, memory);

    if (r < 0)
        return r;
    if (settings_due)
        read_settings(context, host);
    if (file_read_once(files->sockstat_fd, text, sizeof text) > 0)
        memory->kinds.socket_bytes = sockstat_parse_pages(text) * (double)sysconf(_SC_PAGESIZE);
    /* The kernel does not know that ZFS gives its cache up. */
    if (files->arcstats_fd >= 0 && file_read_once(files->arcstats_fd, text, sizeof text) > 0)
        memory->available_bytes =
            fmin(memory->available_bytes + arcstats_parse_shrinkable(text), memory->total_bytes);
    if (memory->swap_total_bytes == 0)
        host->compression = (Compression){ 0 };
    else if (settings_due || memory->swap_free_bytes != host->memory.swap_free_bytes)
        host->compression = compression_read(context->procfs_fd, memory);
    return 0;
}

void host_poll(CollectContext *context, Vmstat vmstat)
{
    Model *model = context->model;
    double available_before = model->host->memory.available_bytes;
    Meminfo memory;

    read_details(context, model->host, vmstat.oom_kills);
    if (context->host_files.meminfo_fd < 0)
        return;
    int r = read_memory(context, model->host, &memory);
    if (r < 0)
        health_count_failure(&model->health, SOURCE_MEMINFO, r);
    host_sample(model, r < 0 ? NULL : &memory);
    sleep_note_host(context, &vmstat);

    urgent_consider(&context->urgent, model, &model->host->subject);

    double available = model->host->memory.available_bytes;
    if (schedule_is_surge(available_before - available, available + model->host->memory.swap_free_bytes,
                          model->host->processes))
        context->host_surge_time = model->time;
}
