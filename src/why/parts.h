/* The kinds of memory, and a subject's memory divided among them. */
#pragma once

#include <stdbool.h>

enum {
    MAX_POOL_PARTS = 6
};

typedef enum PartKind {
    KIND_NONE = -1,
    /* A process's anonymous memory is these, its pools, and what is unknown. */
    KIND_HEAP,
    KIND_ALLOCATOR_FREE,
    KIND_MAPPINGS,
    KIND_THREAD_STACKS,
    KIND_COPY_ON_WRITE,

    KIND_SHARED_MEMORY,
    KIND_TMPFS,
    KIND_KERNEL,
    KIND_SOCKETS,
    KIND_PROCESSES,
    KIND_UNKNOWN,
    KIND_FIRST_POOL,
    KIND_COUNT = KIND_FIRST_POOL + MAX_POOL_PARTS,
} PartKind;

typedef struct Parts {
    double of[KIND_COUNT];
} Parts;

double parts_sum(const Parts *parts);

/* KIND_NONE if none is above zero. */
PartKind parts_largest(const Parts *parts);

/* Moves up to this much from one part to another, and returns what was lacking. */
double parts_move(Parts *parts, PartKind from, PartKind to, double bytes);

/* The change in each second. */
Parts parts_growth(const Parts *before, const Parts *after, double seconds);

static inline bool part_is_anonymous(PartKind kind)
{
    return kind <= KIND_COPY_ON_WRITE || kind >= KIND_UNKNOWN;
}
