/* Whose memory it is, where several processes have the same pages. */
#pragma once

#include "model/process.h"

/* Less shared memory is left out of a process's consumption, and a smaller fork is counted in full. */
#define MIN_SHARED_BYTES (4 * MIB)
#define MIN_FORK_BYTES MIB

/* Returns the process's own, or a new one, or NULL when out of memory. */
Sharing *sharing_get(Model *model, Process *process);

/* Call when `status` has been read, before the process is sampled. */
void sharing_update(Model *model, Process *process);

/* What a sum of processes would count twice for this one. */
typedef struct Overlap {
    double with_parent_bytes;   /* who is in the same group */
    double with_siblings_bytes; /* where the parent is not */
    double uncertain_bytes;
} Overlap;

Overlap sharing_overlap(const Model *model, const Process *process);
