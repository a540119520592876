/* Follows floors at every time scale, with rungs whose buckets double in length from 21 s to a day. Start
 * from
 * `{ 0 }`. */
#pragma once

#include <stdbool.h>

#include "stats/codec.h"
#include "stats/rung.h"

enum {
    LADDER_RUNGS = 13
};

typedef struct Ladder {
    double seconds; /* since the first sample */
    float bytes;    /* the last sample */
    Rung rungs[LADDER_RUNGS];
} Ladder;

/* Starts afresh with a first sample. */
void ladder_start(Ladder *ladder, double bytes);

/* Returns whether a bucket closed: only then has growth_find() anything new to say. */
bool ladder_sample(Ladder *ladder, double elapsed_seconds, double bytes);

/* The top rung's bucket is a day, so that a daily cycle leaves its floors alone. */
static inline double ladder_bucket_seconds(int level)
{
    return 86400.0 / (1 << (LADDER_RUNGS - 1)) * (1 << level);
}

/* In a rung's own buckets, the time since its last closed bucket began. */
double ladder_floor_age(const Ladder *ladder, int level);

/* Whether consumption has lately stayed, for a time between the two, within a band that a rise at
 * `bytes_per_second` would have left. */
bool ladder_is_flat(const Ladder *ladder, double min_seconds, double max_seconds, double bytes_per_second);

void ladder_transfer(Codec *codec, Ladder *ladder);
