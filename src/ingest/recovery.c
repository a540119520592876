#include "ingest/recovery.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/worker.h"
#include "helper/client.h"
#include "helper/operations/tables.h"
#include "runtime/table.h"

enum {
    /* Under way at once, and so in each poll. That also bounds the descriptors that wait for the loop. */
    MAX_LOOKS = 128,
    /* A helper that has died is soon back, but a process that made it hang would do so again. */
    MAX_FAILURES = 5,
};

/* Between two searches among the later processes, and the age from which one is looked at. */
#define SEARCH_SECONDS 5
#define MIN_AGE_SECONDS 2

typedef struct Candidate {
    uint64_t serial;
    unsigned failures;
} Candidate;

/* The last comes first. Each has room for all the processes. */
typedef struct Candidates {
    Candidate *items;
    size_t count;
} Candidates;

struct Recovery {
    Model *model;
    Agents *agents;
    Addressee addressee;
    Worker *worker;
    int procfs_fd;
    unsigned looks;
    unsigned found;
    double search_time;  /* of the next search; 0 until the first has ended */
    uint64_t shortages;  /* the daemon's count of them, as of the poll before */
    Candidates likely;   /* to be looked at one by one; no items until the processes are listed */
    Candidates unlikely; /* to be screened first */
};

typedef struct Look {
    Job job;
    Recovery *recovery; /* for finish() alone */
    Candidate candidate;
    Addressee addressee;
    HelperCall call;
    int result;
} Look;

typedef struct Screening {
    Job job;
    Recovery *recovery; /* likewise */
    int procfs_fd;
    size_t count;
    uint64_t serials[MAX_SCREENED];
    TableScreening arguments;
    uint64_t possible;
} Screening;

static void push(Candidates *candidates, Candidate candidate)
{
    candidates->items[candidates->count++] = candidate;
}

static void run_look(Job *job)
{
    Look *look = (Look *)job;

    look->result = helper_call(&tables_operation, &look->call);
}

static void finish_look(Job *job)
{
    Look *look = (Look *)job;
    Recovery *recovery = look->recovery;
    Process *process = hashmap_get(&recovery->model->by_serial, look->candidate.serial);
    bool unanswered = look->result == -EAGAIN || (look->result < 0 && !look->call.by_helper);
    Error error;

    recovery->looks--;
    if (error_is_shortage(look->result) || (unanswered && ++look->candidate.failures < MAX_FAILURES) ||
        (look->call.fd_count > 0 && agents_reserve(recovery->agents) < 0))
        push(&recovery->likely, look->candidate);

    /* A table that was handed over meanwhile is the newer. */
    for (size_t i = 0; process && i < look->call.fd_count; i++) {
        TableFile file;

        if (table_check(look->call.fds[i], &file, &error) == 0 && !(process->agents & 1U << file.kind))
            recovery->found +=
                agents_attach(recovery->agents, process, TAKE_FD(look->call.fds[i]), &error) == 0;
    }
}

static void release_look(Job *job)
{
    helper_call_close_fds(&((Look *)job)->call);
}

/* Takes the next of the likely ones. Returns false if memory is short. */
static bool start_look(Recovery *recovery)
{
    Look *look = malloc(sizeof *look);

    if (!look)
        return false;
    Candidate candidate = recovery->likely.items[--recovery->likely.count];
    const Process *process = hashmap_get(&recovery->model->by_serial, candidate.serial);
    if (!process) {
        free(look);
        return true;
    }
    *look =
        (Look){ { run_look, finish_look, release_look, NULL },
                recovery,
                candidate,
                recovery->addressee,
                .call = { recovery->procfs_fd, process_identity(process), .arguments = &look->addressee } };
    recovery->looks++;
    worker_submit(recovery->worker, &look->job);
    return true;
}

static void run_screening(Job *job)
{
    Screening *screening = (Screening *)job;
    HelperCall call = { screening->procfs_fd, .arguments = &screening->arguments,
                        .result = &screening->possible };

    if (helper_call(&table_screening_operation, &call) < 0 || !call.by_helper)
        screening->possible = UINT64_MAX;
}

static void finish_screening(Job *job)
{
    Screening *screening = (Screening *)job;

    screening->recovery->looks -= MAX_SCREENED;
    for (size_t i = 0; i < screening->count; i++)
        if (screening->possible >> i & 1)
            push(&screening->recovery->likely, (Candidate){ .serial = screening->serials[i] });
}

/* Takes the next few of the unlikely ones. Returns false if memory is short. */
static bool start_screening(Recovery *recovery)
{
    Screening *screening = malloc(sizeof *screening);

    if (!screening)
        return false;
    *screening = (Screening){ { .run = run_screening, .finish = finish_screening },
                              recovery,
                              .procfs_fd = recovery->procfs_fd };
    while (recovery->unlikely.count > 0 && screening->count < MAX_SCREENED) {
        uint64_t serial = recovery->unlikely.items[--recovery->unlikely.count].serial;
        const Process *process = hashmap_get(&recovery->model->by_serial, serial);

        if (process) {
            screening->arguments.processes[screening->count] = process_identity(process);
            screening->serials[screening->count++] = serial;
        }
    }
    recovery->looks += MAX_SCREENED;
    worker_submit(recovery->worker, &screening->job);
    return true;
}

/* A table counts as shared memory, but it may be swapped out, and the kernel's count lags by some pages. So
 * only a process that maps nothing but data is left out. One that hangs would hold up those that are screened
 * with it, so screening is only for where it saves much. */
static void list_processes(Recovery *recovery, bool with_shared_memory)
{
    bool screened = !with_shared_memory && recovery->model->subjects[SUBJECT_PROCESS].count > MAX_LOOKS;
    Process *process;

    SUBJECT_FOREACH (process, recovery->model, SUBJECT_PROCESS)
        if ((process->status.shmem_bytes > 0) == with_shared_memory &&
            !(process->status.virtual_bytes <= process->status.data_bytes)) {
            process->tables_sought = with_shared_memory;
            push(screened ? &recovery->unlikely : &recovery->likely,
                 (Candidate){ .serial = process->subject.serial });
        }
}

/* Nearly all of these have shared memory for another reason, and there may be many. */
static void list_later_processes(Recovery *recovery)
{
    Process *process;

    SUBJECT_FOREACH (process, recovery->model, SUBJECT_PROCESS)
        if (process->status.shmem_bytes > 0 && !process->tables_sought && !process->agents &&
            recovery->model->time - process->start_time >= MIN_AGE_SECONDS &&
            recovery->unlikely.count < MAX_SCREENED) {
            process->tables_sought = true;
            push(&recovery->unlikely, (Candidate){ .serial = process->subject.serial });
        }
}

/* A poll that was short of memory may have left processes out. */
static bool make_list(Recovery *recovery)
{
    const Model *model = recovery->model;
    uint64_t before = recovery->shortages;
    size_t room = model->subjects[SUBJECT_PROCESS].count + MAX_SCREENED;

    recovery->shortages = model->health.bound_hits[BOUND_MEMORY];
    if (recovery->shortages != before || !(recovery->likely.items = calloc(2 * room, sizeof(Candidate))))
        return false;
    recovery->unlikely.items = recovery->likely.items + room;
    list_processes(recovery, false);
    list_processes(recovery, true);
    return true;
}

int recovery_new(Model *model, Agents *agents, const Addressee *addressee, const char *procfs_path,
                 Recovery **ret)
{
    if (addressee->stamp == 0) {
        *ret = NULL;
        return 0;
    }

    Recovery *recovery = malloc(sizeof *recovery);
    if (!recovery)
        return -ENOMEM;
    *recovery = (Recovery){ model, agents, *addressee,
                            .procfs_fd = open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC) };
    int r = recovery->procfs_fd < 0 ? -errno : (recovery->worker = worker_new()) ? 0 : -ENOMEM;
    if (r < 0)
        recovery_free(recovery);
    else
        *ret = recovery;
    return r;
}

void recovery_free(Recovery *recovery)
{
    if (recovery) {
        worker_free(recovery->worker);
        closep(&recovery->procfs_fd);
        free(recovery->likely.items);
    }
    free(recovery);
}

static bool is_busy(const Recovery *recovery)
{
    return recovery->likely.count + recovery->unlikely.count + recovery->looks > 0;
}

void recovery_advance(Recovery *recovery)
{
    Model *model = recovery->model;

    /* In a pod, the helper may start after the daemon. */
    if (!recovery->likely.items && (!helper_is_present() || !make_list(recovery)))
        return;
    if (recovery->search_time > 0 && !is_busy(recovery)) {
        worker_free(TAKE_POINTER(recovery->worker));
        if (model->time < recovery->search_time || !helper_is_present())
            return;
        recovery->search_time = model->time + SEARCH_SECONDS;
        list_later_processes(recovery);
        if (!is_busy(recovery))
            return;
    }
    if (!recovery->worker && !(recovery->worker = worker_new()))
        return;

    /* Makes room for this poll's share. */
    model->health.bound_hits[BOUND_WORKERS] += !worker_collect(recovery->worker);
    for (bool started = helper_is_present(); started && recovery->looks < MAX_LOOKS;)
        started = recovery->likely.count > 0 ? start_look(recovery)
                                             : recovery->unlikely.count > 0 && start_screening(recovery);
    /* Only the first poll waits for answers, so that profiles are usually back when the daemon is ready. */
    if (model->health.polls == 0)
        worker_collect(recovery->worker);
    if (recovery->search_time == 0 && !is_busy(recovery)) {
        log_info("looked for the tables of agents that were running already, and found %u", recovery->found);
        recovery->search_time = model->time;
    }
}
