#include "model/host.h"

#include <math.h>

#include "model/cgroup.h"
#include "model/model.h"

static const Meminfo unknown_memory = { NAN, NAN, NAN, NAN, NAN, NAN };

static double swap_used(const Meminfo *memory)
{
    return memory->swap_total_bytes - memory->swap_free_bytes;
}

static double consumption(const Meminfo *memory)
{
    return memory->total_bytes - memory->available_bytes + swap_used(memory);
}

static void read_figures(const Model *model, const Subject *subject, Figures *figures)
{
    const Host *host = (const Host *)subject;
    double usage = host->memory.total_bytes - host->memory.free_bytes;

    figures->values[FIELD_CONSUMPTION] = consumption(&host->memory);
    figures->values[FIELD_SWAP] = swap_used(&host->memory);
    figures->values[FIELD_TOTAL] = host->memory.total_bytes;
    figures->values[FIELD_AVAILABLE] = host->memory.available_bytes;
    figures->values[FIELD_PROCESSES] = (double)host->processes;
    figures->values[FIELD_GROWING_PROCESSES] = (double)model->growing.count;
    figures->values[FIELD_USAGE] = usage;
    figures->values[FIELD_WORKING_SET] = usage - host->memory.inactive_file_bytes;
    events_figures(&host->events, figures);
}

const SubjectType host_type = { .size = sizeof(Host), .read_figures = read_figures };

Host *host_new(Model *model)
{
    Host *host = subject_new(model, SUBJECT_HOST);

    if (!host)
        return NULL;
    host->memory = unknown_memory;
    host->events = (MemoryEvents){ NAN, NAN, NAN };
    host->subject.exported = true;
    (void)history_resize(&host->subject.history, HISTORY_LONG); /* a short one will do */
    return host;
}

void host_sample(Model *model, const Meminfo *memory)
{
    model->host->memory = memory ? *memory : unknown_memory;
    subject_sample(model, &model->host->subject, consumption(&model->host->memory));
}
