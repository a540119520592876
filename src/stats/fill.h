/* Notices a collected heap that is filling up, from the uneven steps in which collections prove it. The
 * forecast wants a steady floor, and misses a leak that runs its course within a few dozen collections. No
 * I/O. Start from `{ 0 }`. */
#pragma once

#include "stats/forecast.h"

/* A burst of work, or of floating garbage, takes one or two steps. */
enum {
    FILL_STEPS = 4
};

typedef struct FillMark {
    double time;
    double bytes;
} FillMark;

typedef struct Fill {
    bool started;
    double start_bytes;             /* the least use since the last large fall */
    FillMark bucket;                /* when it began, and the least proven in it */
    FillMark marks[FILL_STEPS + 1]; /* the latest new highs, newest first */
    unsigned count;
} Fill;

typedef struct FillInput {
    double time;
    double bytes;        /* in use after the latest collection */
    double proven_bytes; /* may be NAN */
    double limit_bytes;
} FillInput;

void fill_sample(Fill *fill, const FillInput *input);

/* Makes the outlook critical if the heap is filling, with a rate and a time for as long as it moves. */
void fill_revise(const Fill *fill, const FillInput *latest, Outlook *outlook);
