#include "collect/spools.h"

#include "helper/client.h"
#include "helper/operations/descriptors.h"
#include "model/host.h"
#include "model/sharing.h"

/* The estimate is charged first, and corrected once the read is done. */
#define SECONDS_PER_READ 300e-6

#define MIN_CHANGE_BYTES (64 * KIB)

/* A search needs this much that is nobody's, and the next this much more, so that they grow rarer. */
#define MIN_UNEXPLAINED_BYTES (8 * MIB)
#define SEARCH_FACTOR 1.05

typedef struct SpoolJob {
    Job job;
    CollectContext *context; /* for finish() alone */
    uint64_t serial;
    HelperCall call;
    int error;
    Descriptors descriptors;
} SpoolJob;

static void run(Job *job)
{
    SpoolJob *read = (SpoolJob *)job;

    read->error = helper_call(&descriptors_operation, &read->call);
}

static double held_by(const Process *process)
{
    return process && process->sharing ? process->sharing->held_bytes : 0;
}

/* A child has its parent's descriptors too. */
static double own_share(const Model *model, const Process *process, double bytes)
{
    double inherited = held_by(process_find(model, process->parent));

    return inherited > bytes / 2 ? 0 : bytes;
}

static void finish(Job *job)
{
    SpoolJob *read = (SpoolJob *)job;
    Model *model = read->context->model;
    Process *process = hashmap_get(&model->by_serial, read->serial);

    read->context->sharing.credit_seconds += SECONDS_PER_READ - read->call.cpu_seconds;
    if (process && process->sharing)
        process->sharing->reading_files = false;
    if (!process || read->error < 0)
        return;

    double bytes =
        own_share(model, process, read->descriptors.nameless_bytes + read->descriptors.tmpfs_bytes);
    if ((held_by(process) == 0 && bytes < MIN_SHARED_BYTES) || !sharing_get(model, process))
        return;
    process->sharing->changed |= bytes != process->sharing->held_bytes;
    process->sharing->held_bytes = bytes;
}

/* Returns false if there is no room for it now. */
static bool submit(CollectContext *context, const Process *process)
{
    bool has_room = context->sharing.credit_seconds > 0 && worker_has_room(context->worker);
    SpoolJob *read = has_room ? malloc(sizeof *read) : NULL;

    context->model->health.bound_hits[BOUND_SHARING_BUDGET] += !has_room;
    if (!read)
        return false;
    *read =
        (SpoolJob){ { run, .finish = finish },
                    context,
                    process->subject.serial,
                    .call = { context->procfs_fd, process_identity(process), .result = &read->descriptors } };
    context->sharing.credit_seconds -= SECONDS_PER_READ;
    worker_submit(context->worker, &read->job);
    return true;
}

static double shmem_around(const Model *model, const Process *process)
{
    const Cgroup *cgroup = cgroup_charged(process->cgroup);

    return (cgroup ? cgroup->usage.kinds : model->host->memory.kinds).shmem_bytes;
}

/* Reads the known holders again where anything has changed. Returns the shared memory that is nobody's. */
static double follow_holders(CollectContext *context)
{
    const Model *model = context->model;
    double unexplained = model->host->memory.kinds.shmem_bytes;
    const Process *process;

    HASHMAP_FOREACH (process, &model->sharer_by_serial) {
        Sharing *sharing = process->sharing;
        double around = shmem_around(model, process);

        unexplained -= sharing->mapped_bytes + sharing->held_bytes;
        if (sharing->held_bytes > 0 && !sharing->reading_files &&
            fabs(around - sharing->shmem_bytes) >= MIN_CHANGE_BYTES &&
            (sharing->reading_files = submit(context, process)))
            sharing->shmem_bytes = around;
    }
    return unexplained;
}

static int compare_newest_first(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a < b) - (a > b);
}

/* The last is read first, so that a parent comes before its children. */
static void list_candidates(const Model *model, SerialList *list)
{
    const Process *process;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (held_by(process) == 0 && shmem_around(model, process) >= MIN_SHARED_BYTES &&
            array_reserve(&list->serials, &list->capacity, list->count + 1, sizeof(uint64_t)) == 0)
            list->serials[list->count++] = process->subject.serial;
    if (list->count > 0)
        qsort(list->serials, list->count, sizeof(uint64_t), compare_newest_first);
}

void spools_poll(CollectContext *context)
{
    const Model *model = context->model;
    SerialList *candidates = &context->sharing.candidates;
    double unexplained = follow_holders(context), *searched = &context->sharing.searched_bytes;

    *searched = fmin(*searched, fmax(unexplained, 0));
    if (candidates->count == 0 &&
        unexplained >= fmax(*searched * SEARCH_FACTOR, *searched + MIN_UNEXPLAINED_BYTES)) {
        list_candidates(model, candidates);
        *searched = unexplained;
    }
    for (; candidates->count > 0; candidates->count--) {
        const Process *process = hashmap_get(&model->by_serial, candidates->serials[candidates->count - 1]);

        if (process && !submit(context, process))
            return;
    }
}
