#include "collect/pod-names.h"

#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/log.h"
#include "model/placement.h"

enum {
    /* A link is made only once its container has started, and a pod's sandbox never gets one. So the folder
     * is read again after pauses that double, up to this one. */
    LONGEST_PAUSE_POLLS = 1024
};

typedef struct ReadJob {
    Job job;
    PodNamer *namer; /* like the next, for finish() alone */
    Model *model;
    ContainerLogs logs;
    int error;
    char folder[PATH_MAX];
} ReadJob;

static void run_read(Job *job)
{
    ReadJob *task = (ReadJob *)job;

    task->error = container_logs_read(task->folder, &task->logs);
}

static void finish_read(Job *job)
{
    ReadJob *task = (ReadJob *)job;

    task->namer->reading = false;
    if (task->error >= 0) {
        placements_name(task->model, &task->logs);
    } else if (!task->namer->has_warned && !error_is_shortage(task->error)) {
        task->namer->has_warned = true;
        log_info("pods have no names, since %s cannot be read: %s; see --path.container-logs", task->folder,
                 strerror(-task->error));
    }
}

static void release_read(Job *job)
{
    container_logs_done(&((ReadJob *)job)->logs);
}

static void start_read(PodNamer *namer, Model *model)
{
    ReadJob *task = namer->worker || (namer->worker = worker_new()) ? malloc(sizeof *task) : NULL;

    if (!task)
        return;
    *task = (ReadJob){ { run_read, finish_read, release_read, NULL }, namer, .model = model };
    snprintf(task->folder, sizeof task->folder, "%s", namer->folder);
    namer->reading = true;
    namer->due_poll = model->health.polls + namer->pause_polls;
    namer->pause_polls = namer->pause_polls < LONGEST_PAUSE_POLLS ? 2 * namer->pause_polls : 0;
    worker_submit(namer->worker, &task->job);
}

void pod_namer_poll(PodNamer *namer, Model *model)
{
    if (namer->known_placements != model->pod_placements_made) {
        namer->known_placements = model->pod_placements_made;
        namer->due_poll = 0;
        namer->pause_polls = 1;
    }
    if (namer->pause_polls > 0 && !namer->reading && model->health.polls >= namer->due_poll)
        start_read(namer, model);
    if (namer->reading)
        worker_collect(namer->worker);
}

void pod_namer_done(PodNamer *namer)
{
    worker_free(namer->worker);
}
