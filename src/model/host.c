#include "model/host.h"

#include <math.h>
#include <stdio.h>

static const Meminfo unknown_memory = { NAN, NAN, NAN, NAN, NAN, NAN, { NAN, NAN, NAN, NAN },
                                        NAN, NAN, NAN, NAN, NAN };

static double swap_used(const Meminfo *memory)
{
    return memory->swap_total_bytes - memory->swap_free_bytes;
}

/* A compressed page is counted as swap, and not again for the RAM that it takes. */
static double consumption(const Host *host)
{
    const Meminfo *memory = &host->memory;

    return memory->total_bytes - memory->available_bytes + swap_used(memory) - fmax(memory->zswap_bytes, 0) -
           host->compression.zram_used_bytes;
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

    figures->values[FIELD_CONSUMPTION] = consumption(host);
    figures->values[FIELD_SWAP] = swap_used(&host->memory);
    figures->values[FIELD_TOTAL] = host->memory.total_bytes;
    figures->values[FIELD_AVAILABLE] = host->memory.available_bytes;
    figures->values[FIELD_PROCESSES] = (double)host->processes;
    figures->values[FIELD_GROWING_PROCESSES] = (double)model->growing.count;
    figures->values[FIELD_USAGE] = usage;
    figures->values[FIELD_WORKING_SET] =
        host->memory.kinds.anon_bytes + host->memory.cache_bytes - host->memory.inactive_file_bytes;
    memory_kinds_figures(&host->memory.kinds, figures);
    memory_events_figures(&host->events, figures);
}

Headroom host_headroom(const Host *host, double swap_bytes)
{
    const Meminfo *memory = &host->memory;
    double swap_room = compression_host_room(&host->compression, memory, swap_bytes);

    return earlyoom_headroom(&host->earlyoom, memory,
                             (Headroom){ LIMIT_HOST, NULL, memory->total_bytes + memory->swap_total_bytes,
                                         memory->available_bytes + swap_room, swap_room });
}

/* The commit limit is on what is mapped, so touching what is mapped already never reaches it. */
void host_offer_limits(Headroom *least, const Host *host, double swap_bytes, bool for_forecast)
{
    const Meminfo *memory = &host->memory;

    headroom_offer(least, host_headroom(host, swap_bytes));
    if (host->is_strict && (!for_forecast || host->committed_rises))
        headroom_offer(least, (Headroom){ LIMIT_COMMIT, NULL, memory->commit_limit_bytes,
                                          memory->commit_limit_bytes - memory->committed_bytes -
                                              host->commit_reserve_bytes,
                                          0 });
}

static Headroom headroom(const Model *model, UNUSED const Subject *subject, bool for_forecast)
{
    Headroom least = HEADROOM_ENDLESS;

    host_offer_limits(&least, model->host, model->host->memory.swap_free_bytes, for_forecast);
    return least;
}

static void describe(UNUSED const Subject *subject, char *text, size_t size)
{
    snprintf(text, size, "the host");
}

static const Stall *stall(const Subject *subject)
{
    return &((const Host *)subject)->stall;
}

const SubjectType host_type = {
    .kind = SUBJECT_HOST,
    .size = sizeof(Host),
    .read_figures = read_figures,
    .headroom = headroom,
    .describe = describe,
    .stall = stall,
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

/* The average reaches back over a quarter of the time observed, as for a process's rlimit. */
static void follow_commitment(const Model *model, Host *host)
{
    const Estimator *estimator = &host->subject.estimator;
    double bytes = host->memory.committed_bytes, *average = &host->committed_average_bytes;
    double span = fmin(fmax((model->time - estimator->first_time) / 4, MINUTE_SECONDS / 2), DAY_SECONDS);

    *average = *average > 0
                   ? *average + (bytes - *average) * fmin((model->time - estimator->last_time) / span, 1)
                   : bytes;
    host->committed_rises = bytes - *average > MIB;
}

void host_sample(Model *model, const Meminfo *memory)
{
    if (memory)
        model->host->shmem_taken_bytes +=
            fmax(memory->kinds.shmem_bytes - model->host->memory.kinds.shmem_bytes, 0);
    model->host->memory = memory ? *memory : unknown_memory;
    follow_commitment(model, model->host);
    subject_sample(model, &model->host->subject, consumption(model->host));
    if (memory)
        breakdowns_add(&model->host->breakdowns, &model->host->subject, &memory->kinds, swap_used(memory));
}
