#include "collect/forks.h"

#include "base/error.h"
#include "helper/client.h"
#include "helper/operations/pages.h"
#include "model/host.h"
#include "model/sharing.h"

/* The estimate is charged first, and corrected once the read is done. */
#define SECONDS_PER_READ 300e-6
#define SECONDS_PER_GIB 10e-3

/* Less is not worth another read. */
#define MIN_CHANGE_BYTES (256 * KIB)

enum {
    POLLS_BETWEEN_LOOKS = 5,
    POLLS_AFTER_DENIAL = 600,
};

typedef struct ForkJob {
    Job job;
    CollectContext *context; /* for finish() alone */
    uint64_t serial;
    double estimated_seconds;
    HelperCall call;
    int error;
    Pages pages;
} ForkJob;

static void run(Job *job)
{
    ForkJob *read = (ForkJob *)job;

    read->error = helper_call(&pages_operation, &read->call);
}

static void finish(Job *job)
{
    ForkJob *read = (ForkJob *)job;
    Model *model = read->context->model;
    const Process *process = hashmap_get(&model->by_serial, read->serial);

    read->context->sharing.credit_seconds += read->estimated_seconds - read->call.cpu_seconds;
    if (!process)
        return;
    process->sharing->reading_pages = false;
    if (read->error == 0)
        process->sharing->inherited_bytes = read->pages.forked_bytes;
    else
        process->sharing->parent = 0; /* so that it is tried again */
    if (read->error < 0 && read->error != -EAGAIN && !error_is_shortage(read->error))
        process->sharing->pages_poll = model->health.polls + POLLS_AFTER_DENIAL;
}

static bool submit(CollectContext *context, const Process *process)
{
    ForkJob *read = malloc(sizeof *read);

    if (!read)
        return false;
    *read = (ForkJob){ { run, .finish = finish },
                       context,
                       process->subject.serial,
                       SECONDS_PER_READ + SECONDS_PER_GIB * fmin(process_private_bytes(process) / GIB, 1),
                       .call = { context->procfs_fd, process_identity(process), .result = &read->pages } };
    context->sharing.credit_seconds -= read->estimated_seconds;
    worker_submit(context->worker, &read->job);
    return true;
}

static double read_faults(const CollectContext *context, pid_t pid)
{
    CLEANUP(closep) int fd = proc_open_pid(context->procfs_fd, pid);
    ProcStat stat;

    return fd >= 0 && proc_stat_read(fd, &stat) == 0 ? (double)stat.minor_faults : 0;
}

/* A copy changes none of the process's sizes, but it does raise its cgroup's. */
static void consider(CollectContext *context, const Process *process)
{
    const Model *model = context->model;
    const Cgroup *cgroup = cgroup_charged(process->cgroup);
    Sharing *sharing = process->sharing;
    double anon_bytes = (cgroup ? cgroup->usage.kinds : model->host->memory.kinds).anon_bytes;
    bool is_known = sharing->parent == process->parent;

    if (is_known && (sharing->inherited_bytes < MIN_CHANGE_BYTES ||
                     fabs(anon_bytes - sharing->anon_bytes) < MIN_CHANGE_BYTES))
        return;
    double faults = read_faults(context, process->pid) + read_faults(context, process->parent);
    sharing->anon_bytes = anon_bytes;
    if (is_known && fabs(faults - sharing->faults) * (double)sysconf(_SC_PAGESIZE) < MIN_CHANGE_BYTES) {
        sharing->pages_poll = model->health.polls + POLLS_BETWEEN_LOOKS;
    } else if ((sharing->reading_pages = submit(context, process))) {
        sharing->faults = faults;
        sharing->parent = process->parent;
    }
}

void forks_poll(CollectContext *context)
{
    Model *model = context->model;
    const Hashmap *sharers = &model->sharer_by_serial;
    size_t *cursor = &context->sharing.fork_cursor;

    for (size_t left = sharers->capacity; left > 0; left--, ++*cursor) {
        const Process *process = sharers->slots[ *cursor %= sharers->capacity].value;
        const Sharing *sharing = process ? process->sharing : NULL;

        /* Most forks run another program or exit at once. */
        if (!sharing || !process->forked || sharing->reading_pages ||
            model->health.polls < sharing->pages_poll ||
            (model->health.polls == sharing->first_poll && model->health.polls > 0))
            continue;
        if (context->sharing.credit_seconds <= 0 || !worker_has_room(context->worker)) {
            model->health.bound_hits[BOUND_SHARING_BUDGET]++;
            return;
        }
        consider(context, process);
    }
}
