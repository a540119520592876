/* The consumption of a cgroup or the host by kind, with a few earlier readings that tell which kind grows. */
#pragma once

#include "model/subject.h"
#include "procfs/host.h"

typedef struct Breakdown {
    double time; /* 0 before the first */
    float consumption_bytes;
    float anon_bytes;
    float shmem_bytes;
    float kernel_bytes;
    float socket_bytes;
    float swap_bytes;
} Breakdown;

/* Start from `{ 0 }`. */
typedef struct Breakdowns {
    Breakdown older, newer; /* growth is measured from the older */
    Breakdown latest;
    Breakdown peak; /* of the last few seconds, since a kill frees its victim's share at once */
} Breakdowns;

/* Call after subject_sample(). */
void breakdowns_add(Breakdowns *breakdowns, const Subject *subject, const MemoryKinds *kinds,
                    double swap_bytes);

/* A reading between two samples, as at a kill. */
void breakdowns_note_peak(Breakdowns *breakdowns, double time, double consumption_bytes,
                          const MemoryKinds *kinds, double swap_bytes);

/* How long to keep an earlier reading: a quarter of the time observed, which leaves a start-up behind, and
 * longer while the subject grows, so that a slow leak stands out. */
double breakdown_period_seconds(const Subject *subject, double observed_seconds);

void memory_kinds_figures(const MemoryKinds *kinds, Figures *figures);
