#include "collect/collector.h"

#include <fcntl.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "collect/cgroups.h"
#include "collect/forks.h"
#include "collect/grouping.h"
#include "collect/host.h"
#include "collect/killers.h"
#include "collect/kills.h"
#include "collect/pss.h"
#include "collect/schedule.h"
#include "collect/spools.h"
#include "collect/visibility.h"
#include "collect/watch.h"
#include "model/host.h"
#include "model/lifecycle.h"
#include "runtime/runtimes.h"

/* Each held descriptor pins 4.4 KB of kernel memory. */
enum {
    MAX_HELD_DESCRIPTORS = 2048
};

/* The last PID can come round to the same value, and some sandboxes make it up. */
#define RELIST_SECONDS 10

/* A poll may find a thousand exits, and reading the count of kills costs as much as ten polls of a process.
 */
#define KILL_CHECK_SECONDS 0.001

/* Enough to match 10,000 processes, and all that a hung one can delay the start by. */
#define FIRST_GROUPS_SECONDS 1

/* Of a core. Credit piles up to the second figure, for a server that starts many workers at once. */
#define SHARING_BUDGET_SHARE 0.01
#define MAX_SHARING_CREDIT_SECONDS 0.25

struct Collector {
    CollectContext context;
    Watch **watches;
    size_t count;
    size_t capacity;
    Hashmap watch_by_pid;

    int loadavg_fd; /* -1 if it does not speak of this /proc */
    pid_t last_pid;
    unsigned listings_owed;
    uint64_t listing;
    double listing_time;
};

DEFINE_CLEANUP(Collector *, collector_free)

static void report_blind_spots(const CollectContext *context, const char *procfs_path)
{
    Health *health = &context->model->health;

    health->processes_hidden = procfs_hides_processes(context->procfs_fd);
    if (health->processes_hidden)
        log_warning("%s is mounted with hidepid, so other users' processes cannot be seen; "
                    "run memmond in the group of the mount's gid= option, or from its systemd unit",
                    procfs_path);
    health->cgroup_version = context->hierarchy.version;
    if (health->cgroup_version == CGROUP_NONE)
        log_warning("no cgroup hierarchy with the memory controller is mounted, so headroom leaves out "
                    "cgroup limits; --path.cgroupfs names one");
}

int collector_new(Model *model, const CollectorOptions *options, Collector **ret, Error *error)
{
    CLEANUP(collector_freep) Collector *collector = malloc(sizeof *collector);
    const char *path = options->procfs_path;

    if (!collector)
        return error_set(error, -ENOMEM, "out of memory");
    *collector = (Collector){
        .context = {
            .model = model,
            .procfs_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
            .max_held = MIN(options->spare_descriptors, MAX_HELD_DESCRIPTORS),
            .host_files = { -1, -1, -1, -1, -1, -1, 0 },
            .kills.inotify_fd = -1,
            .sharing.credit_seconds = MAX_SHARING_CREDIT_SECONDS,
            .hierarchy.root_fd = -1,
        },
        .loadavg_fd = -1,
    };
    int procfs_fd = collector->context.procfs_fd;
    if (procfs_fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);
    kills_open(&collector->context.kills);
    int r = hierarchy_open(&collector->context.hierarchy, procfs_fd, options->cgroupfs_path, error);
    if (r < 0)
        return r;
    collector->context.runtimes = (RuntimeContext){ model, worker_new(), .procfs_fd = procfs_fd };
    if (!(collector->context.worker = worker_new()) || !collector->context.runtimes.worker)
        return error_set(error, -ENOMEM, "out of memory");
    if ((r = host_files_open(&collector->context.host_files, procfs_fd)) < 0)
        log_warning("cannot open %s/meminfo, so the host has no figures: %s", path, strerror(-r));
    if ((model->procfs_is_ours = procfs_is_ours(procfs_fd)))
        collector->loadavg_fd = openat(procfs_fd, "loadavg", O_RDONLY | O_CLOEXEC);

    report_blind_spots(&collector->context, path);
    collector_reconfigure(collector);
    *ret = TAKE_POINTER(collector);
    return 0;
}

void collector_free(Collector *collector)
{
    if (!collector)
        return;
    worker_free(collector->context.worker);
    worker_free(collector->context.runtimes.worker);
    for (size_t i = 0; i < collector->count; i++)
        watch_free(&collector->context, collector->watches[i]);
    free(collector->watches);
    free(collector->context.sharing.candidates.serials);
    hashmap_done(&collector->watch_by_pid);
    closep(&collector->context.procfs_fd);
    kills_close(&collector->context.kills);
    hierarchy_close(&collector->context.hierarchy);
    host_files_close(&collector->context.host_files);
    closep(&collector->loadavg_fd);
    free(collector);
}

void collector_reconfigure(Collector *collector)
{
    collector->context.max_stride = schedule_max_stride(collector->context.model->settings);
    for (size_t i = 0; i < collector->count; i++)
        watch_refresh_soon(collector->watches[i]);
    cgroups_reconfigure(&collector->context);
    grouping_reconfigure(&collector->context);
    pss_reconfigure(&collector->context);
}

static Watch *add_watch(Collector *collector, pid_t pid)
{
    CLEANUP(freep) Watch *watch = watch_new(pid);

    if (!watch ||
        array_reserve(&collector->watches, &collector->capacity, collector->count + 1, sizeof(Watch *)) < 0 ||
        hashmap_put(&collector->watch_by_pid, (uint64_t)pid, watch) < 0)
        return NULL;
    collector->watches[collector->count++] = watch;
    return TAKE_POINTER(watch);
}

static int visit_entry(const struct dirent64 *entry, void *context)
{
    Collector *collector = context;
    pid_t pid = proc_pid_from_name(entry->d_name);

    if (pid == 0)
        return 0;
    Watch *watch = hashmap_get(&collector->watch_by_pid, (uint64_t)pid);
    if (!watch && !(watch = add_watch(collector, pid)))
        return -ENOMEM;

    /* A reused PID gets a new inode. Without a held descriptor that may be the only sign. */
    if (watch->inode != entry->d_ino)
        watch_refresh_soon(watch);
    watch->inode = entry->d_ino;
    watch->listing = collector->listing;
    return 0;
}

static bool listing_is_due(Collector *collector)
{
    char text[128];
    pid_t last_pid = 0;

    if (collector->loadavg_fd < 0 || file_read_once(collector->loadavg_fd, text, sizeof text) < 0 ||
        loadavg_parse_last_pid(text, &last_pid) < 0)
        return true;
    /* Twice, since a PID is handed out a moment before its process shows in /proc. */
    if (last_pid != collector->last_pid)
        collector->listings_owed = 2;
    collector->last_pid = last_pid;
    return collector->listings_owed > 0 ||
           collector->context.model->time - collector->listing_time >= RELIST_SECONDS;
}

/* Returns whether a complete listing was made. */
static bool discover(Collector *collector)
{
    Model *model = collector->context.model;

    if (!listing_is_due(collector))
        return false;
    collector->listing++;
    int r = directory_list(collector->context.procfs_fd, visit_entry, collector);
    if (r < 0) {
        health_count_failure(&model->health, SOURCE_STAT, r);
        return false;
    }
    collector->listings_owed -= collector->listings_owed > 0;
    collector->listing_time = model->time;
    return true;
}

/* Keeps the order of discovery, in which a parent usually comes before its children. */
static void poll_processes(Collector *collector, bool listed)
{
    size_t kept = 0;

    for (size_t i = 0; i < collector->count; i++) {
        Watch *watch = collector->watches[i];
        bool vanished = listed && watch->listing != collector->listing;

        if (!vanished && watch_poll(&collector->context, watch) != -ENOENT) {
            collector->watches[kept++] = watch;
            continue;
        }
        hashmap_remove(&collector->watch_by_pid, (uint64_t)watch->pid);
        watch_free(&collector->context, watch);
    }
    collector->count = kept;
}

static void run_worker(CollectContext *context)
{
    grouping_submit(context);

    bool stuck = !worker_collect(context->worker);
    context->model->health.bound_hits[BOUND_WORKERS] += stuck;
    grouping_settle(context, stuck);
}

/* Groups with half their members would be served, and mixed into the averages that are restored. */
static void await_first_groups(CollectContext *context)
{
    double deadline = clock_seconds(CLOCK_MONOTONIC) + FIRST_GROUPS_SECONDS;

    while (context->grouping_pending && clock_seconds(CLOCK_MONOTONIC) < deadline) {
        usleep(2000);
        run_worker(context);
    }
}

static void read_sharing(CollectContext *context)
{
    double *credit = &context->sharing.credit_seconds;

    *credit = fmin(*credit + SHARING_BUDGET_SHARE * context->model->settings->interval_seconds,
                   MAX_SHARING_CREDIT_SECONDS);
    /* A search may take minutes on a crowded host, so it gets what the forks leave. */
    forks_poll(context);
    spools_poll(context);
}

void collector_poll(Collector *collector, double time, double boot_unix_time)
{
    CollectContext *context = &collector->context;
    Model *model = context->model;

    if (model->health.polls == 0)
        context->boot_unix_time = floor(boot_unix_time);
    model_begin_poll(model, time, boot_unix_time);
    context->urgent.count = 0;
    host_poll(context, kills_check(context));
    cgroups_poll(context);
    poll_processes(collector, discover(collector));
    cgroups_catch_up(context);

    runtimes_poll(&context->runtimes);
    killers_poll(context);
    pss_poll(context);
    read_sharing(context);
    run_worker(context);
    if (model->health.polls == 0)
        await_first_groups(context);
}

double collector_urgent_interval(const Collector *collector)
{
    return urgent_interval(&collector->context.urgent);
}

static void read_subject(Collector *collector, Subject *subject)
{
    CollectContext *context = &collector->context;

    if (subject->kind == SUBJECT_HOST) {
        host_poll(context, kills_check(context));
    } else if (subject->kind == SUBJECT_CGROUP) {
        cgroups_read(context, (Cgroup *)subject);
    } else {
        /* One that has gone is left for the next poll to remove. */
        (void)watch_poll(context, hashmap_get(&collector->watch_by_pid, (uint64_t)((Process *)subject)->pid));
    }
}

void collector_poll_urgent(Collector *collector, double time)
{
    CollectContext *context = &collector->context;
    Model *model = context->model;
    UrgentList due = context->urgent;

    model_begin_poll(model, time, model->boot_unix_time);
    context->urgent.count = 0;
    /* The host and cgroups first, since a process's headroom rests on theirs. */
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        for (size_t i = 0; i < due.count; i++) {
            Subject *subject = hashmap_get(&model->by_serial, due.serials[i]);
            if (subject && subject->kind == kind)
                read_subject(collector, subject);
        }
    cgroups_catch_up(context);
    model->generation++;
}

int collector_find_process(Collector *collector, pid_t pid, Process **ret)
{
    Watch *watch = hashmap_get(&collector->watch_by_pid, (uint64_t)pid);
    int r = 0;

    /* In another namespace's /proc the number would be that of some other process. */
    if (pid <= 0 || !collector->context.model->procfs_is_ours) {
        *ret = NULL;
        return 0;
    }
    if (!watch && !(watch = add_watch(collector, pid)))
        return -ENOMEM;

    /* One that was read in this very poll is not sampled twice, however often it connects. */
    if (!watch->process || watch->process->subject.estimator.last_time != collector->context.model->time) {
        watch_refresh_soon(watch);
        r = watch_poll(&collector->context, watch);
    }
    if (error_is_shortage(r))
        return r;
    *ret = r == -ENOENT ? NULL : watch->process;
    return 0;
}

int collector_kills_fd(const Collector *collector)
{
    return collector->context.kills.inotify_fd;
}

unsigned collector_dispatch_kills(Collector *collector)
{
    return kills_dispatch(&collector->context);
}

void collector_check_kills(Collector *collector)
{
    CollectContext *context = &collector->context;

    if (clock_seconds(CLOCK_MONOTONIC) - context->kills.check_time >= KILL_CHECK_SECONDS)
        kills_check(context);
}
