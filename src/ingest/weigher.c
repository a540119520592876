#include "ingest/weigher.h"

#include <fcntl.h>
#include <math.h>

#include "base/clock.h"
#include "base/worker.h"
#include "helper/client.h"
#include "helper/operations/ranges.h"

/* Of one CPU; and the most that may be saved up. */
#define CPU_SHARE 0.005
#define MAX_CREDIT_SECONDS 0.1

enum {
    MAX_UNDER_WAY = 8
};

struct Weigher {
    Worker *worker; /* NULL until it is needed */
    int procfs_fd;
    unsigned under_way;
    uint64_t tables[MAX_UNDER_WAY]; /* their serials, or 0 */
    double time;
    double credit_seconds;
};

typedef struct WeighJob {
    Job job;
    Weigher *weigher; /* for finish() alone */
    size_t place;
    int procfs_fd;
    int table_fd;
    ProcIdentity identity;
    double cpu_seconds;
} WeighJob;

Weigher *weigher_new(const char *procfs_path)
{
    CLEANUP(freep) Weigher *weigher = malloc(sizeof *weigher);

    if (!weigher)
        return NULL;
    *weigher = (Weigher){ .procfs_fd = open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC) };
    return weigher->procfs_fd < 0 ? NULL : TAKE_POINTER(weigher);
}

void weigher_free(Weigher *weigher)
{
    if (!weigher)
        return;
    worker_free(weigher->worker);
    close(weigher->procfs_fd);
    free(weigher);
}

static int weigh_table(WeighJob *job)
{
    TableAnnex annex = annex_read(job->table_fd);
    CLEANUP(freep) TableRange *ranges = annex_read_ranges(job->table_fd, &annex);
    CLEANUP(freep) float *bytes = calloc(annex.ranges + RANGES_PER_CALL, sizeof *bytes);
    RangeList list;
    int r = ranges && bytes ? 0 : -ENOMEM;

    for (uint32_t first = 0; r >= 0 && first < annex.ranges; first += RANGES_PER_CALL) {
        HelperCall call = { job->procfs_fd, job->identity, &list, .result = bytes + first };

        for (uint32_t i = 0; i < RANGES_PER_CALL; i++)
            list.extents[i] = first + i < annex.ranges ? ranges[first + i].extent : 0;
        r = helper_call(&ranges_operation, &call);
        job->cpu_seconds += call.by_helper ? call.cpu_seconds : 0;
    }
    return r < 0 ? r : annex_write_weights(job->table_fd, ranges, bytes, annex.ranges);
}

/* After a failure the old figures stay, until the process changes again. */
static void run(Job *job)
{
    double began = clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    weigh_table((WeighJob *)job);
    ((WeighJob *)job)->cpu_seconds += clock_seconds(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void finish(Job *job)
{
    WeighJob *weighing = (WeighJob *)job;

    weighing->weigher->tables[weighing->place] = 0;
    weighing->weigher->under_way--;
    weighing->weigher->credit_seconds -= weighing->cpu_seconds;
}

static void release(Job *job)
{
    closep(&((WeighJob *)job)->table_fd);
}

void weigher_begin_poll(Weigher *weigher, double time)
{
    weigher->credit_seconds =
        fmin(weigher->credit_seconds + CPU_SHARE * (time - weigher->time), MAX_CREDIT_SECONDS);
    weigher->time = time;
}

/* Returns MAX_UNDER_WAY if it is not there. */
static size_t find_place(const Weigher *weigher, uint64_t serial)
{
    size_t place = 0;

    while (place < MAX_UNDER_WAY && weigher->tables[place] != serial)
        place++;
    return place;
}

bool weigher_offer(Weigher *weigher, Weighing *last, const Process *process, const TableFile *file)
{
    const ProcStatus *status = &process->status;
    TableAnnex annex = annex_read(file->fd);
    Weighing now = { status->anon_bytes + status->swap_bytes + status->shmem_bytes, annex.range_serial };
    size_t place = find_place(weigher, 0);

    if (annex.ranges == 0 || isnan(now.resident_bytes) || find_place(weigher, file->serial) < MAX_UNDER_WAY ||
        (now.resident_bytes == last->resident_bytes && now.range_serial == last->range_serial))
        return true;
    if (place == MAX_UNDER_WAY || weigher->credit_seconds <= 0 ||
        (!weigher->worker && !(weigher->worker = worker_new())))
        return false;

    CLEANUP(freep) WeighJob *job = malloc(sizeof *job);
    int fd = job ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0)
        return false;
    *job = (WeighJob){ { run, finish, release, NULL },       weigher, place, weigher->procfs_fd, fd,
                       .identity = process_identity(process) };
    weigher->tables[place] = file->serial;
    weigher->under_way++;
    *last = now;
    worker_submit(weigher->worker, &TAKE_POINTER(job)->job);
    return true;
}

void weigher_end_offers(Weigher *weigher)
{
    if (weigher->under_way > 0)
        worker_collect(weigher->worker);
}
