/* The process that does the eating. */
#pragma once

#include <sys/types.h>

#include "cli/eat/shapes.h"

typedef struct EatOptions {
    const Shape *shape;
    uint64_t max_bytes;
    double bytes_per_second; /* INFINITY for as fast as it can */
    double hold_seconds;
} EatOptions;

/* Shared with the parent, so that telling it needs no memory and survives a kill. Start from `{ 0 }`. */
typedef struct Progress {
    volatile uint64_t obtained_bytes;
    volatile uint64_t refusals;
    volatile bool holding;
} Progress;

/* For a child of `parent`. Exits with 0 once it has eaten what it can and held it. */
_Noreturn void eat_as_child(const EatOptions *options, Progress *progress, pid_t parent);
