#include "collect/pss.h"

#include <math.h>

#include "base/log.h"
#include "base/units.h"
#include "helper/client.h"
#include "helper/operations/rollup.h"
#include "model/process.h"

/* Measured with 4 KiB pages. The estimate is charged first, and corrected once the read is done. */
#define SECONDS_PER_READ 100e-6
#define SECONDS_PER_GIB 12e-3

/* A helper that fails this soon has died, and is asked again at once. Later, the process has hung it. */
#define RETRY_WITHIN_SECONDS 10

typedef struct PssJob {
    Job job;
    CollectContext *context; /* for finish() alone */
    uint64_t serial;
    int procfs_fd;
    ProcIdentity identity;
    double estimated_seconds;

    int error;
    double cpu_seconds;
    ProcRollup rollup;
} PssJob;

static void run(Job *job)
{
    PssJob *read = (PssJob *)job;
    HelperCall call = { read->procfs_fd, read->identity, .result = &read->rollup };

    read->error = helper_call(&rollup_operation, &call);
    read->cpu_seconds = call.cpu_seconds;
}

static void finish(Job *job)
{
    PssJob *read = (PssJob *)job;
    CollectContext *context = read->context;
    Model *model = context->model;
    Process *process = hashmap_get(&model->by_serial, read->serial);

    context->pss_credit_seconds += read->estimated_seconds - read->cpu_seconds;
    if (read->error < 0 && read->error != -EAGAIN)
        health_count_failure(&model->health, SOURCE_SMAPS_ROLLUP, read->error);
    if (!process)
        return;

    Pss *pss = process->pss;
    pss->running = false;
    if (!model->settings->pss.enabled)
        return;
    if (read->error == 0) {
        pss->state = PSS_READ;
        pss->rollup = read->rollup;
        pss->time = pss->asked_time;
    } else if (read->error == -EAGAIN && model->time - pss->asked_time < RETRY_WITHIN_SECONDS) {
        pss->asked_time = -INFINITY;
    } else if (procfs_denied(read->error)) {
        pss->state = PSS_DENIED;
        if (!context->pss_denial_logged)
            log_warning(
                "not allowed to read the PSS of %s (PID %d) and perhaps others; see PRIVILEGES in memmond(8)",
                process->comm, process->pid);
        context->pss_denial_logged = true;
    }
}

static void skip_as_too_large(Model *model, Process *process)
{
    if (process->pss->state != PSS_TOO_LARGE)
        log_warning("not reading the PSS of %s (PID %d): with %s resident, that could stall it for %s; "
                    "pss.max_resident is %s",
                    process->comm, process->pid, format_size(process->status.resident_bytes).text,
                    format_duration(process->status.resident_bytes / GIB * SECONDS_PER_GIB).text,
                    format_size(model->settings->pss.max_resident_bytes).text);
    process->pss->state = PSS_TOO_LARGE;
    model->health.bound_hits[BOUND_PSS_SIZE]++;
}

static void submit(CollectContext *context, Process *process)
{
    PssJob *read = malloc(sizeof *read);

    if (!read)
        return;
    *read = (PssJob){
        .job = { .run = run, .finish = finish },
        .context = context,
        .serial = process->subject.serial,
        .procfs_fd = context->procfs_fd,
        .identity = process_identity(process),
        .estimated_seconds = SECONDS_PER_READ + process->status.resident_bytes / GIB * SECONDS_PER_GIB,
    };
    context->pss_credit_seconds -= read->estimated_seconds;
    process->pss->running = true;
    worker_submit(context->worker, &read->job);
}

/* Returns NULL when out of memory. */
static Pss *pss_of(Process *process)
{
    if (!process->pss)
        process->pss = calloc(1, sizeof *process->pss);
    return process->pss;
}

void pss_poll(CollectContext *context)
{
    Model *model = context->model;
    const PssSettings *settings = &model->settings->pss;
    const SubjectList *processes = &model->subjects[SUBJECT_PROCESS];

    if (!settings->enabled)
        return;
    for (size_t i = 0; !context->pss_started && i < processes->count; i++) {
        Pss *pss = pss_of((Process *)processes->items[i]);
        if (pss)
            pss->awaited = true;
    }
    context->pss_started = true;

    /* Credit does not pile up, but a debt is paid off: one dear read is followed by a pause. */
    double earned = settings->budget_seconds * model->settings->interval_seconds;
    context->pss_credit_seconds = fmin(context->pss_credit_seconds + earned, earned);

    for (size_t left = processes->count; left > 0; left--, context->pss_cursor++) {
        Process *process = (Process *)processes->items[context->pss_cursor %= processes->count];
        Pss *pss = pss_of(process);

        if (!pss || pss->running || isnan(process->status.resident_bytes) ||
            (pss->state != PSS_OFF && model->time - pss->asked_time < settings->interval_seconds))
            continue;
        if (context->pss_credit_seconds <= 0 || !worker_has_room(context->worker)) {
            model->health.bound_hits[BOUND_PSS_BUDGET]++;
            return;
        }
        pss->asked_time = model->time;
        if (process->status.resident_bytes > settings->max_resident_bytes) {
            skip_as_too_large(model, process);
            continue;
        }
        if (pss->state == PSS_OFF)
            pss->state = PSS_PENDING;
        submit(context, process);
    }
}

void pss_reconfigure(CollectContext *context)
{
    const Settings *settings = context->model->settings;
    Process *process;

    if (settings->pss.enabled)
        return;
    context->pss_started = false;
    if (settings->export.process_exporter_names)
        log_warning("the memtypes proportionalResident and proportionalSwapped are missing, because "
                    "pss.enabled is false");
    SUBJECT_FOREACH (process, context->model, SUBJECT_PROCESS)
        if (process->pss)
            process->pss->state = PSS_OFF;
}
