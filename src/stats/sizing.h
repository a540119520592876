/* What one object costs, from readings of memory before and after many were made. No I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    /* The Serial collector leaves some dead objects in place in three full collections out of four. */
    SIZING_WINDOW = 4,
};

/* The latest samples of one level of memory. Start from `{ .granule_bytes = ... }`. */
typedef struct Level {
    double granule_bytes; /* the least change that a sample can be trusted to show */
    double seconds[SIZING_WINDOW];
    double bytes[SIZING_WINDOW];
    size_t samples;
} Level;

/* Times must rise. */
void level_sample(Level *level, double seconds, double bytes);

/* Whether the window is full, and its samples are within a granule of each other. */
bool level_is_settled(const Level *level);

typedef enum SizingVerdict {
    SIZING_MEASURED,
    SIZING_FELL,
    SIZING_LOST_IN_NOISE,
} SizingVerdict;

typedef struct Sizing {
    SizingVerdict verdict;
    double before_bytes;
    double after_bytes;
    double noise_bytes;      /* how far their difference may be out */
    double bytes_per_object; /* NAN unless measured, like the next */
    double error_bytes;      /* for each object, either way */
} Sizing;

/* Both levels need a full window, but need not have settled. */
Sizing sizing_compare(const Level *before, const Level *after, int count);

/* The nearest multiple of the alignment, but never 0. */
double sizing_round(double bytes, int alignment);

/* Three quarters, and at least 1. */
int sizing_smaller_count(int count);

/* A round count that should lift a difference out of the noise in which it was lost. At most INT_MAX. */
int sizing_larger_count(const Sizing *sizing, int count);
