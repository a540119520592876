/* Reads a ladder: which of its runs best describes the subject, and where that run is heading. */
#pragma once

#include <stdbool.h>

#include "stats/codec.h"
#include "stats/ladder.h"

/* All zero if nothing grows. */
typedef struct Growth {
    float bytes_per_second;
    float acceleration; /* the share by which the rate grows each second; never negative */
    float start_bytes;
    float floor_bytes;   /* where the floor is now */
    float swing_bytes;   /* how far above the floor consumption may go */
    float pause_seconds; /* growth this uneven may seem to stop for so long, and go on */
    bool lasting;        /* it has outlived a usual start-up */
    bool levelling;      /* it is slowing enough to end below the limit */
    bool proportional;   /* the swing grows with the floor */
} Growth;

/* `headroom_bytes` may be INFINITY. */
Growth growth_find(const Ladder *ladder, double headroom_bytes);

/* Whether a run is under way that is too short or too small to be growth, but may become it. */
bool growth_is_pending(const Ladder *ladder);

/* How far the floor can rise before the peaks reach `limit_bytes`. */
double growth_room(const Growth *growth, double limit_bytes);
double growth_time_to_limit(const Growth *growth, double limit_bytes);

void growth_transfer(Codec *codec, Growth *growth);

static inline bool growth_exists(const Growth *growth)
{
    return growth->bytes_per_second > 0;
}

static inline double growth_rise(const Growth *growth)
{
    return (double)growth->floor_bytes - growth->start_bytes;
}
