#include "cli/doctor/agent-scan.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "cli/doctor/doctor.h"
#include "procfs/process.h"

#define SCAN_SECONDS 5
#define SILENCE_SECONDS 1.5
#define START_SLACK_SECONDS 0.5

enum {
    MAX_MAPS_BYTES = 16 << 20,
    MAX_ANCESTORS = 32,
    MAX_WAITING = 64,
    PAUSE_MICROSECONDS = 500,
};

typedef struct Progress {
    size_t finished;
    double time;
} Progress;

typedef struct ScanJob {
    Job job;
    pid_t pid;
    double start_unix_time;
    ProcessScan seen;
    ProcessScan *destination; /* for finish() alone, as is the next */
    Progress *progress;
} ScanJob;

static bool descends_from_memmon(ProcStat stat)
{
    for (int i = 0; i < MAX_ANCESTORS && stat.parent > 0; i++) {
        CLEANUP(closep) int fd = proc_open_local(stat.parent);

        if (fd < 0 || proc_stat_read(fd, &stat) < 0)
            return false;
        if (streq(stat.comm, "memmon"))
            return true;
    }
    return false;
}

static int read_maps(int fd, Buffer *maps)
{
    int r = file_read_all_at(fd, "maps", MAX_MAPS_BYTES, maps);
    if (r < 0 || maps->length > 0)
        return r;

    pid_t thread = proc_find_live_thread(fd);
    CLEANUP(closep) int thread_fd = thread > 0 ? proc_open_thread(fd, thread) : -ESRCH;
    return thread_fd < 0 ? thread_fd : file_read_all_at(thread_fd, "maps", MAX_MAPS_BYTES, maps);
}

static ScanState read_process(ScanJob *task)
{
    CLEANUP(closep) int fd = proc_open_local(task->pid);
    CLEANUP(buffer_done) Buffer maps = { 0 };
    ProcessScan *seen = &task->seen;
    ProcStat stat = { 0 };

    /* Under hidepid, a process that exists has no folder, or a closed one. */
    if (fd < 0 || proc_stat_read(fd, &stat) < 0)
        return getsid(task->pid) >= 0 ? SCAN_DENIED : SCAN_GONE;
    if (!(fabs(clock_boot_unix_time() + proc_start_time(&stat) - task->start_unix_time) <
          START_SLACK_SECONDS))
        return SCAN_GONE;

    int r = read_maps(fd, &maps);
    if (r < 0)
        return procfs_denied(r) ? SCAN_DENIED : procfs_gone(r) ? SCAN_GONE : SCAN_SKIPPED;
    const char *text = buffer_text(&maps);
    seen->table = strstr(text, "/memfd:memmon ");
    seen->forked = stat.forked;
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        const RuntimeInfo *info = runtime_infos[kind];

        /* An agent that was attached is named as a memfd or a copy, and may have been detached since. */
        seen->loaded[kind] = info->library && strstr(text, strrchr(info->library, '/'));
        for (size_t i = 0; kind == AGENT_NATIVE && i < ARRAY_SIZE(info->other_files); i++)
            seen->loaded[kind] |= strstr(text, info->other_files[i]) != NULL;
        if (seen->loaded[kind])
            seen->under_run = descends_from_memmon(stat);
    }
    return SCAN_READ;
}

static void run(Job *job)
{
    ScanJob *task = (ScanJob *)job;

    task->seen.state = read_process(task);
}

static void finish(Job *job)
{
    ScanJob *task = (ScanJob *)job;

    *task->destination = task->seen;
    task->progress->finished++;
    task->progress->time = clock_since_boot();
}

static bool submit(Worker *worker, ProcessScan *scan, Progress *progress)
{
    ScanJob *task = malloc(sizeof *task);

    if (!task)
        return false;
    scan->state = SCAN_WAITING;
    *task = (ScanJob){
        .job = { .run = run, .finish = finish },
        .pid = listed_pid(scan->process),
        .start_unix_time = member_number(scan->process, "start_time_seconds"),
        .seen = *scan,
        .destination = scan,
        .progress = progress,
    };
    worker_submit(worker, &task->job);
    return true;
}

void scan_processes(ProcessScan *scans, size_t count)
{
    Progress progress = { .time = clock_since_boot() };
    double deadline = progress.time + SCAN_SECONDS;
    Worker *worker = worker_new();
    size_t submitted = 0;

    while (worker && clock_since_boot() < progress.time + SILENCE_SECONDS) {
        while (submitted < count && submitted - progress.finished < MAX_WAITING &&
               clock_since_boot() < deadline && submit(worker, &scans[submitted], &progress))
            submitted++;
        if (progress.finished == submitted)
            break;
        worker_collect(worker);
        usleep(PAUSE_MICROSECONDS);
    }
    worker_free(worker);
}
