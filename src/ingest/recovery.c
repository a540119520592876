#include "ingest/recovery.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/worker.h"
#include "procfs/authority.h"
#include "procfs/memfd.h"

enum {
    /* Under way at once, and so in each poll. That also bounds the descriptors that wait for the loop. */
    MAX_LOOKS = 128,
    /* An agent has two tables for a moment while it reconnects. */
    MAX_MEMFDS = 2 * AGENT_KINDS,
};

struct Recovery {
    Model *model;
    Agents *agents;
    Worker *worker;
    int procfs_fd;
    unsigned looks;
    unsigned found;
    size_t count;
    uint64_t serials[]; /* of the processes that are left; the last comes first */
};

typedef struct Look {
    Job job;
    Recovery *recovery; /* for finish() alone */
    uint64_t serial;
    int procfs_fd;
    ProcIdentity identity;

    int result;
    int table_fds[AGENT_KINDS];
} Look;

/* A server may map a memfd that its client made, as those of displays do. That is no table of the server's.
 */
static bool is_own(const Look *look, int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 &&
           (status.st_uid == 0 || proc_is_under_user(look->procfs_fd, &look->identity, status.st_uid));
}

static void run(Job *job)
{
    Look *look = (Look *)job;
    int fds[MAX_MEMFDS];
    Error error;

    look->result = proc_memfds_open(look->procfs_fd, &look->identity, TABLE_MEMFD_NAME, fds, MAX_MEMFDS);
    for (int i = 0; i < look->result; i++) {
        int kind = table_check(fds[i], &error);

        if (kind >= 0 && look->table_fds[kind] < 0 && is_own(look, fds[i]))
            look->table_fds[kind] = fds[i];
        else
            close(fds[i]);
    }
}

static void finish(Job *job)
{
    Look *look = (Look *)job;
    Recovery *recovery = look->recovery;
    Process *process = hashmap_get(&recovery->model->by_serial, look->serial);
    Error error;

    recovery->looks--;
    if (error_is_shortage(look->result) || (look->result > 0 && agents_reserve(recovery->agents) < 0))
        recovery->serials[recovery->count++] = look->serial;

    /* A table that was handed over meanwhile is the newer. */
    for (AgentKind kind = 0; process && kind < AGENT_KINDS; kind++)
        if (look->table_fds[kind] >= 0 && !(process->agents & 1U << kind))
            recovery->found +=
                agents_attach(recovery->agents, process, TAKE_FD(look->table_fds[kind]), &error) == 0;
}

static void release(Job *job)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        closep(&((Look *)job)->table_fds[kind]);
}

static int submit(Recovery *recovery, const Process *process)
{
    Look *look = malloc(sizeof *look);

    if (!look)
        return -ENOMEM;
    *look = (Look){ { run, finish, release, NULL },
                    recovery,
                    process->subject.serial,
                    recovery->procfs_fd,
                    .identity = process_identity(process) };
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        look->table_fds[kind] = -1;
    recovery->looks++;
    worker_submit(recovery->worker, &look->job);
    return 0;
}

/* A table counts as shared memory, but it may be swapped out, and the kernel's count lags by some pages. So
 * that sets the order, and only a process with no room for a table is left out. */
static void list_processes(Recovery *recovery, bool with_shared_memory)
{
    const Process *process;

    SUBJECT_FOREACH (process, recovery->model, SUBJECT_PROCESS)
        if ((process->status.shmem_bytes > 0) == with_shared_memory &&
            !(process->status.virtual_bytes - process->status.data_bytes < sizeof(Table)))
            recovery->serials[recovery->count++] = process->subject.serial;
}

Recovery *recovery_new(Model *model, Agents *agents, const char *procfs_path)
{
    size_t size = sizeof(Recovery) + model->subjects[SUBJECT_PROCESS].count * sizeof(uint64_t);
    Recovery *recovery = memfds_may_be_opened() ? malloc(size) : NULL;

    if (!recovery)
        return NULL;
    *recovery = (Recovery){ model, agents, worker_new(),
                            .procfs_fd = open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC) };
    if (!recovery->worker || recovery->procfs_fd < 0)
        return recovery_free(recovery);
    list_processes(recovery, false);
    list_processes(recovery, true);
    return recovery;
}

Recovery *recovery_free(Recovery *recovery)
{
    if (recovery) {
        worker_free(recovery->worker);
        closep(&recovery->procfs_fd);
    }
    free(recovery);
    return NULL;
}

bool recovery_tend(Recovery *recovery)
{
    Model *model = recovery->model;

    /* Makes room for this poll's share. */
    model->health.bound_hits[BOUND_WORKERS] += !worker_collect(recovery->worker);
    for (; recovery->count > 0 && recovery->looks < MAX_LOOKS; recovery->count--) {
        const Process *process = hashmap_get(&model->by_serial, recovery->serials[recovery->count - 1]);

        if (process && submit(recovery, process) < 0)
            break;
    }
    /* Only the first poll waits for answers, so that profiles are usually back when the daemon is ready. */
    if (model->health.polls == 0)
        worker_collect(recovery->worker);
    if (recovery->count > 0 || recovery->looks > 0)
        return true;
    log_info("looked for the tables of agents that were running already, and found %u", recovery->found);
    return false;
}
