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
    Addressee addressee;
    Worker *worker;
    int procfs_fd;
    unsigned looks;
    unsigned found;
    uint64_t shortages; /* the daemon's count of them, as of the poll before */
    size_t count;
    uint64_t *serials; /* of the processes that are left; the last comes first. NULL until they are listed */
};

typedef struct Look {
    Job job;
    Recovery *recovery; /* for finish() alone */
    uint64_t serial;
    int procfs_fd;
    ProcIdentity identity;
    Addressee addressee;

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
    int count = proc_memfds_open(look->procfs_fd, &look->identity, TABLE_MEMFD_NAME, fds, MAX_MEMFDS);

    look->result = count;
    for (int i = 0; i < count; i++) {
        TableFile file;
        int kind = table_check(fds[i], &file, &error) < 0 ? -1 : (int)file.kind, r = 0;

        if (kind >= 0 && look->table_fds[kind] < 0 && is_own(look, fds[i]))
            r = addressee_owns_table(&look->addressee, fds[i], look->procfs_fd, &look->identity);
        if (r < 0)
            look->result = r;
        if (r > 0)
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
                    .identity = process_identity(process),
                    .addressee = recovery->addressee };
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        look->table_fds[kind] = -1;
    recovery->looks++;
    worker_submit(recovery->worker, &look->job);
    return 0;
}

/* A table counts as shared memory, but it may be swapped out, and the kernel's count lags by some pages. So
 * that sets the order, and only a process that maps nothing but data is left out. */
static void list_processes(Recovery *recovery, bool with_shared_memory)
{
    const Process *process;

    SUBJECT_FOREACH (process, recovery->model, SUBJECT_PROCESS)
        if ((process->status.shmem_bytes > 0) == with_shared_memory &&
            !(process->status.virtual_bytes <= process->status.data_bytes))
            recovery->serials[recovery->count++] = process->subject.serial;
}

/* A poll that was short of memory may have left processes out. */
static bool make_list(Recovery *recovery)
{
    const Model *model = recovery->model;
    uint64_t before = recovery->shortages;

    recovery->shortages = model->health.bound_hits[BOUND_MEMORY];
    if (recovery->shortages != before ||
        !(recovery->serials = calloc(model->subjects[SUBJECT_PROCESS].count + 1, sizeof(uint64_t))))
        return false;
    list_processes(recovery, false);
    list_processes(recovery, true);
    return true;
}

int recovery_new(Model *model, Agents *agents, const Addressee *addressee, const char *procfs_path,
                 Recovery **ret)
{
    if (addressee->stamp == 0 || !memfds_may_be_opened()) {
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

Recovery *recovery_free(Recovery *recovery)
{
    if (recovery) {
        worker_free(recovery->worker);
        closep(&recovery->procfs_fd);
        free(recovery->serials);
    }
    free(recovery);
    return NULL;
}

bool recovery_advance(Recovery *recovery)
{
    Model *model = recovery->model;

    if (!recovery->serials && !make_list(recovery))
        return true;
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
