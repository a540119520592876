#include "incident/logs.h"

#include <fcntl.h>
#include <math.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/worker.h"
#include "helper/client.h"
#include "helper/operations/kills.h"

#define EXIT_WAIT_SECONDS 1

/* The kernel writes its report after the count that a guess rests on, and journald notes it later still. */
#define REPORT_LAG_SECONDS 1

/* After a shortage or a failed save. */
#define RETRY_SECONDS 5

/* Work for the worker, of which one runs at a time. */
typedef struct Pending {
    bool wanted;
    bool running;
    double retry_time;
} Pending;

struct KillLogs {
    const Store *store;
    KillLogEvents events;
    Worker *worker;
    int wake_fd;
    sd_event_source *wake;
    Pending reads[KILL_LOGS];
    bool started;
    bool up_to_date;         /* with the kernel's log, so that any new report is of a kill just now */
    double unledgered_until; /* with no ledger to go by, what came before this Unix time may be known */
    uint64_t journal_resume_us;
    bool is_evicting;

    Ledger ledger;
    Pending save;
    unsigned saved_generation; /* of the state folder */
};

typedef struct ReadJob {
    Job job;
    KillLogs *logs; /* for finish() alone */
    KillLog log;
    KillQuery query;
    double asked_time;
    int error;
    KillPage page;
} ReadJob;

typedef struct SaveJob {
    Job job;
    KillLogs *logs; /* for finish() alone */
    Ledger ledger;
    int folder_fd;
    int error;
} SaveJob;

static void run_save(Job *job)
{
    SaveJob *task = (SaveJob *)job;

    task->error = task->folder_fd < 0 ? -EMFILE : ledger_save(&task->ledger, task->folder_fd);
}

static void finish_save(Job *job)
{
    SaveJob *task = (SaveJob *)job;
    Pending *save = &task->logs->save;

    save->running = false;
    save->wanted |= task->error < 0;
    save->retry_time = task->error < 0 ? clock_since_boot() + RETRY_SECONDS : 0;
}

static void release_save(Job *job)
{
    closep(&((SaveJob *)job)->folder_fd);
}

static bool is_due(const KillLogs *logs, const Pending *pending)
{
    return logs->started && pending->wanted && !pending->running && clock_since_boot() >= pending->retry_time;
}

static void save_if_due(KillLogs *logs)
{
    const Folder *folder = store_folder(logs->store);
    SaveJob *task = is_due(logs, &logs->save) && folder_is_open(folder) ? malloc(sizeof *task) : NULL;

    if (!task)
        return;
    *task = (SaveJob){ { run_save, finish_save, release_save, NULL },
                       logs,
                       logs->ledger,
                       .folder_fd = fcntl(folder->fd, F_DUPFD_CLOEXEC, 0) };
    logs->save = (Pending){ .running = true };
    logs->saved_generation = folder->generation;
    worker_submit(logs->worker, &task->job);
}

static void run_read(Job *job)
{
    ReadJob *task = (ReadJob *)job;
    HelperCall call = { .procfs_fd = -1, .arguments = &task->query, .result = &task->page };

    task->error =
        helper_call(task->log == LOG_OF_KERNEL ? &kernel_kills_operation : &journal_kills_operation, &call);
    helper_call_close_fds(&call);
}

static void hand_on(KillLogs *logs, KillLog log, KillReport *report)
{
    bool by_kernel = log == LOG_OF_KERNEL;

    report->comm[COMM_SIZE - 1] = report->cgroup[REPORT_PATH_SIZE - 1] =
        report->limit_cgroup[REPORT_PATH_SIZE - 1] = '\0';
    report->pod_namespace[DNS_LABEL_SIZE - 1] = report->pod_name[POD_NAME_SIZE - 1] = '\0';
    logs->ledger.positions[log] = report->position;
    logs->save.wanted = true;
    if (by_kernel && logs->up_to_date)
        report->unix_time = clock_seconds(CLOCK_REALTIME);
    else if (report->unix_time <= logs->unledgered_until ||
             (by_kernel && report->unix_time * 1000 <= (double)logs->ledger.guessed_until_ms))
        return;
    if (report->killer < KILLERS)
        logs->events.reported(report, logs->events.context);
}

static void finish_read(Job *job)
{
    ReadJob *task = (ReadJob *)job;
    KillLogs *logs = task->logs;
    Pending *pending = &logs->reads[task->log];
    size_t count = task->error < 0 ? 0 : MIN(task->page.count, KILL_PAGE_REPORTS);

    for (size_t i = 0; i < count; i++)
        hand_on(logs, task->log, &task->page.reports[i]);
    pending->running = false;
    if (task->log == LOG_OF_JOURNAL && task->error >= 0) {
        logs->journal_resume_us = MAX(logs->journal_resume_us, task->page.resume_us);
        logs->is_evicting = task->page.is_evicting;
    }
    if (count == KILL_PAGE_REPORTS) {
        pending->wanted = true;
        return;
    }
    if (task->error == -EAGAIN || error_is_shortage(task->error)) {
        pending->wanted = true;
        pending->retry_time = clock_since_boot() + RETRY_SECONDS;
    }
    /* A guess that was recorded while this was under way may have a report still to come. */
    if (task->log == LOG_OF_KERNEL)
        logs->up_to_date = task->error >= 0 && (task->asked_time + clock_boot_unix_time()) * 1000 >
                                                   (double)logs->ledger.guessed_until_ms;
    logs->events.answered(task->log, task->error, task->asked_time, logs->events.context);
}

static void read_if_due(KillLogs *logs, KillLog log)
{
    ReadJob *task = is_due(logs, &logs->reads[log]) ? calloc(1, sizeof *task) : NULL;

    if (!task)
        return;
    task->job = (Job){ run_read, finish_read, NULL, NULL };
    task->logs = logs;
    task->log = log;
    task->query = (KillQuery){ logs->ledger.positions[log], !logs->up_to_date, logs->journal_resume_us };
    task->asked_time = clock_since_boot();
    logs->reads[log] = (Pending){ .running = true };
    worker_submit(logs->worker, &task->job);
}

void kill_logs_update(KillLogs *logs)
{
    if (logs->save.running || logs->reads[LOG_OF_KERNEL].running || logs->reads[LOG_OF_JOURNAL].running)
        worker_collect(logs->worker);
    /* A folder that was removed has been made again. */
    logs->save.wanted |=
        logs->saved_generation != 0 && logs->saved_generation != store_folder(logs->store)->generation;
    for (KillLog log = 0; log < KILL_LOGS; log++)
        read_if_due(logs, log);
    save_if_due(logs);
}

static int on_wake(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *logs)
{
    (void)eventfd_read(fd, &(eventfd_t){ 0 });
    kill_logs_update(logs);
    return 0;
}

KillLogs *kill_logs_new(sd_event *loop, const Store *store, int procfs_fd, const KillLogEvents *events)
{
    KillLogs *logs = malloc(sizeof *logs);

    if (!logs)
        return NULL;
    *logs = (KillLogs){ store, *events, .wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) };
    if (logs->wake_fd < 0 || !(logs->worker = worker_new_waking(logs->wake_fd, "kill-logs")) ||
        sd_event_add_io(loop, &logs->wake, logs->wake_fd, EPOLLIN, on_wake, logs) < 0) {
        kill_logs_free(logs);
        return NULL;
    }
    (void)file_read_once_at(procfs_fd, "sys/kernel/random/boot_id", logs->ledger.boot_id,
                            sizeof logs->ledger.boot_id);
    return logs;
}

void kill_logs_free(KillLogs *logs)
{
    if (!logs)
        return;
    if (logs->started && logs->save.running)
        kill_logs_wait(logs);
    logs->save.retry_time = 0;
    if (is_due(logs, &logs->save) && folder_is_open(store_folder(logs->store)))
        (void)ledger_save(&logs->ledger, store_folder(logs->store)->fd);
    sd_event_source_disable_unref(logs->wake);
    worker_free(logs->worker);
    closep(&logs->wake_fd);
    free(logs);
}

void kill_logs_start(KillLogs *logs, double last_recorded)
{
    const Folder *folder = store_folder(logs->store);
    int r =
        folder_is_open(folder) && logs->ledger.boot_id[0] ? ledger_load(&logs->ledger, folder->fd) : -EBADF;

    if (r == -ENOENT && last_recorded > clock_boot_unix_time())
        kill_logs_skip_until(logs, last_recorded);
    if (r < 0 && r != -ENOENT)
        logs->unledgered_until = clock_seconds(CLOCK_REALTIME);
    if (r < 0 && r != -ENOENT && r != -EBADF)
        log_warning("cannot read %s/kills, so kills from before this start are left out: %s",
                    store_path(logs->store), strerror(-r));
    logs->started = true;
    for (KillLog log = 0; log < KILL_LOGS; log++)
        kill_logs_ask(logs, log);
}

void kill_logs_ask(KillLogs *logs, KillLog log)
{
    logs->reads[log].wanted = true;
    read_if_due(logs, log);
}

bool kill_logs_show_eviction(const KillLogs *logs)
{
    return logs->is_evicting;
}

void kill_logs_wait(KillLogs *logs)
{
    worker_collect_all(logs->worker, EXIT_WAIT_SECONDS);
}

void kill_logs_skip_until(KillLogs *logs, double unix_time)
{
    logs->ledger.guessed_until_ms =
        MAX(logs->ledger.guessed_until_ms, (uint64_t)((unix_time + REPORT_LAG_SECONDS) * 1000));
    logs->up_to_date = false;
    logs->save.wanted = true;
}
