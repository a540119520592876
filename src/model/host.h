/* The host as a subject. There is always exactly one. */
#pragma once

#include "model/breakdown.h"
#include "model/earlyoom.h"
#include "procfs/cgroup.h"
#include "procfs/swap.h"

typedef struct Host {
    Subject subject;
    Meminfo memory; /* NAN while it cannot be read */
    Breakdowns breakdowns;
    MemoryEvents events;
    Stall stall;
    double shmem_taken_bytes; /* the sum of its rises, which what others free does not hide */
    double swappiness;
    Compression compression;
    bool is_strict;              /* about overcommit */
    double commit_reserve_bytes; /* of the commit limit, which the kernel keeps for root */
    double committed_average_bytes;
    bool committed_rises;
    Earlyoom earlyoom;
    bool oomd_runs;
    bool kill_log_readable; /* the kernel's, which names each victim */
    size_t processes;
} Host;

extern const SubjectType host_type;

Host *host_new(Model *model);

/* NULL says that the figures could not be read. */
void host_sample(Model *model, const Meminfo *memory);

/* For something that may use this much more swap. */
Headroom host_headroom(const Host *host, double swap_bytes);

/* Offers that, and under strict overcommit the commit limit. */
void host_offer_limits(Headroom *least, const Host *host, double swap_bytes, bool for_forecast);

void memory_events_figures(const MemoryEvents *events, Figures *figures);
