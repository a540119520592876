#include "model/host.h"

#include <math.h>
#include <stdio.h>

static const Meminfo unknown_memory = { NAN, NAN, NAN, NAN, NAN, NAN, { NAN, NAN, NAN, NAN } };

static double swap_used(const Meminfo *memory)
{
    return memory->swap_total_bytes - memory->swap_free_bytes;
}

static double consumption(const Meminfo *memory)
{
    return memory->total_bytes - memory->available_bytes + swap_used(memory);
}

void memory_events_figures(const MemoryEvents *events, Figures *figures)
{
    figures->values[FIELD_OOM_KILLS] = events->oom_kills;
    figures->values[FIELD_PRESSURE_SOME] = events->pressure_some_seconds;
    figures->values[FIELD_PRESSURE_FULL] = events->pressure_full_seconds;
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
    memory_kinds_figures(&host->memory.kinds, figures);
    memory_events_figures(&host->events, figures);
}

Headroom host_headroom(const Host *host, double swap_bytes)
{
    const Meminfo *memory = &host->memory;

    return earlyoom_headroom(&host->earlyoom, memory,
                             (Headroom){ LIMIT_HOST, NULL, memory->total_bytes + memory->swap_total_bytes,
                                         memory->available_bytes + swap_bytes, swap_bytes });
}

static Headroom headroom(const Model *model, UNUSED const Subject *subject, UNUSED bool for_forecast)
{
    Headroom least = HEADROOM_ENDLESS;

    headroom_offer(&least, host_headroom(model->host, model->host->memory.swap_free_bytes));
    return least;
}

static void describe(UNUSED const Subject *subject, char *text, size_t size)
{
    snprintf(text, size, "the host");
}

const SubjectType host_type = {
    .kind = SUBJECT_HOST,
    .size = sizeof(Host),
    .read_figures = read_figures,
    .headroom = headroom,
    .describe = describe,
};

Host *host_new(Model *model)
{
    Host *host = subject_new(model, &host_type);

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
    if (memory)
        breakdowns_add(&model->host->breakdowns, &model->host->subject, &memory->kinds, swap_used(memory));
}
