/* Finds growth at any time scale, with rungs whose buckets double in length from 21 s to a day. Start from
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

/* The run that best describes the subject. Without one, everything is 0. */
typedef struct Growth {
    float bytes_per_second;
    float acceleration; /* the share by which the rate grows each second; never negative */
    float seconds;      /* for how long it has gone on */
    float start_bytes;
    float floor_bytes; /* where the floor is now */
    float swing_bytes; /* how far above the floor consumption may go */
    bool levelling;    /* it is slowing enough to end below the limit */
    bool familiar;     /* the subject has risen about as much before, and given it back */
} Growth;

/* Starts afresh with a first sample. */
void ladder_start(Ladder *ladder, double bytes);

/* Returns whether a bucket closed: only then has ladder_growth() anything new to say. */
bool ladder_sample(Ladder *ladder, double elapsed_seconds, double bytes);

Growth ladder_growth(const Ladder *ladder, double headroom_bytes);
void ladder_transfer(Codec *codec, Ladder *ladder);
