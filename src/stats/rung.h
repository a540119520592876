/* One time scale of the trend. A collector's sawtooth and a burst both return to a floor, and a leak lifts
 * it, so a rung cuts time into buckets and follows their minima. A run is a series of buckets whose floors
 * rise by similar steps. A rung knows no seconds: its unit of time is the bucket. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/codec.h"

/* All floats are in bytes. */
typedef struct Rung {
    float low, high;   /* of the open bucket */
    float floor, peak; /* of the last closed one */

    /* The run. A line is fitted to its latest steps. */
    float rise;
    float step;    /* the line's value at the last step */
    float bend;    /* its slope: how much each step exceeds the one before */
    float scatter; /* the standard deviation of the steps around it */
    float swing;   /* the most that consumption stood above the rising floor */

    /* What the subject did before, fading over days. */
    float summit; /* the highest floor */
    float climb;  /* the largest rise of a run */
    float fall;   /* the most of such a rise that was given back */

    uint8_t steps;   /* in the run; stops counting at 255 */
    uint8_t span;    /* buckets from the last closed one to the open one; 0 if none has closed */
    uint8_t stalled; /* buckets still to close before a run that fell behind is trusted again */
    uint8_t pinned;  /* recent steps in which the peak stood still, less those in which it did not */
} Rung;

/* What the line says of the run's steps. */
typedef struct Pace {
    double mean;       /* of the fitted steps */
    double mean_error; /* standard errors, like bend_error */
    double spread;     /* the standard deviation of the steps around their mean */
    double bend_error;
    double age; /* buckets from the middle of the fitted steps to the start of the last closed bucket */
} Pace;

static inline void rung_include(Rung *rung, float low, float high)
{
    rung->low = low < rung->low ? low : rung->low;
    rung->high = high > rung->high ? high : rung->high;
}

/* Closes the open bucket, and opens the one `span` buckets later at `bytes`. `fading` is the share of the
 * past to forget. */
void rung_close(Rung *rung, uint64_t span, double bytes, double fading);

/* Notes that consumption was as low as `bytes`, `buckets` after the start of the open bucket. */
void rung_check(Rung *rung, double bytes, double buckets);

/* Whether the run is long, even and current enough to be more than chance. */
bool rung_is_rising(const Rung *rung);
/* Whether only the troughs rise, as under a collector that starts at a fixed heap size. */
bool rung_is_pinned(const Rung *rung);
/* Only for a rung that is rising. */
Pace rung_pace(const Rung *rung);

void rung_transfer(Codec *codec, Rung *rung);
