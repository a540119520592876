/* The host as a subject. There is always exactly one. */
#pragma once

#include "model/breakdown.h"
#include "model/earlyoom.h"
#include "procfs/cgroup.h"
#include "procfs/host.h"

typedef struct Host {
    Subject subject;
    Meminfo memory; /* NAN while it cannot be read */
    Breakdowns breakdowns;
    MemoryEvents events;
    double swappiness;
    Earlyoom earlyoom;
    bool oomd_runs;
    size_t processes;
} Host;

extern const SubjectType host_type;

Host *host_new(Model *model);

/* NULL says that the figures could not be read. */
void host_sample(Model *model, const Meminfo *memory);

/* For something that may use this much more swap. */
Headroom host_headroom(const Host *host, double swap_bytes);

void memory_events_figures(const MemoryEvents *events, Figures *figures);
