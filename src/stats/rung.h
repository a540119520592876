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
    int8_t peaks;    /* votes of recent steps: below 0 for PEAKS_PINNED, above for PEAKS_SPREADING */
} Rung;

/* How the peaks move while the floor rises. */
typedef enum Peaks {
    PEAKS_FOLLOWING,
    PEAKS_PINNED,    /* they stand still, as under a collector that starts at a fixed heap size */
    PEAKS_SPREADING, /* they rise faster, as under one that lets the heap grow by a share of what is live */
} Peaks;

/* Fewer steps than this rise evenly by chance too often. */
enum {
    RUNG_MIN_STEPS = 4
};

/* What the line says of the run's steps. */
typedef struct Pace {
    double steps; /* how many are fitted */
    double mean;
    double mean_error; /* standard errors, like bend_error */
    double spread;     /* the standard deviation of the steps around their mean */
    double bend;
    double bend_error;
} Pace;

/* By how many bytes consumption may lag behind a run that goes on. */
typedef struct Slack {
    double chance; /* because the steps vary */
    double phase;  /* because under a swing, the last floor may date from late in its bucket */
} Slack;

static inline void rung_include(Rung *rung, float low, float high)
{
    rung->low = low < rung->low ? low : rung->low;
    rung->high = high > rung->high ? high : rung->high;
}

/* Ends a run of one step if the open bucket, which is about to close, makes a much smaller one. */
void rung_forget_jump(Rung *rung);

/* Closes the open bucket, and opens the one `span` buckets later at `bytes`. `fading` is the share of the
 * past to forget. */
void rung_close(Rung *rung, uint64_t span, double bytes, double fading);

static inline bool rung_has_pace(const Rung *rung)
{
    return rung->steps >= RUNG_MIN_STEPS;
}

/* Only for a rung that has one. */
Pace rung_pace(const Rung *rung);

/* Notes that consumption was as low as `bytes`, `buckets` after the start of the open bucket. That shows a
 * stall long before the next floor would. A few long steps cannot tell how even the growth is, so pass the
 * result for the rung below as `finer` if that has followed the same run, and otherwise NULL. */
Slack rung_check(Rung *rung, double bytes, double buckets, const Slack *finer);

/* Whether the run is long, even and current enough to be more than chance. */
bool rung_is_rising(const Rung *rung);
Peaks rung_peaks(const Rung *rung);

void rung_transfer(Codec *codec, Rung *rung);
