/* What is known about one series of consumption figures, in constant time and memory per sample. Times are
 * seconds on any clock that does not step. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>

#include "base/units.h"
#include "stats/average.h"
#include "stats/codec.h"
#include "stats/forecast.h"

typedef struct EstimatorSettings {
    unsigned weight_percent;
    double padding;
    double threshold_seconds; /* a shorter gap between samples is too noisy to give a rate */
    double horizon_seconds;   /* how far ahead the ceiling holds */
} EstimatorSettings;

typedef struct Sample {
    double time;
    double bytes;
    double headroom_bytes; /* NAN if unknown */
    bool warming_up;       /* growth is expected, and says nothing */
} Sample;

#define MIN_HORIZON_SECONDS MINUTE_SECONDS
#define MAX_HORIZON_SECONDS (7 * DAY_SECONDS)

#define ESTIMATOR_DEFAULTS \
    ((EstimatorSettings){ \
        .weight_percent = 25, .padding = 3, .threshold_seconds = 0.01, .horizon_seconds = 3600 })

/* The current slice and six whole ones: between 120 and 140 s. */
enum {
    RECENT_PEAK_SLICE_SECONDS = 20,
    RECENT_PEAK_SLICES = 7,
};

typedef struct Estimator {
    double first_time;
    double last_time;
    double last_bytes;
    double peak_bytes;
    double rate_time; /* the sample from which the next rise is measured */
    double rate_bytes;
    PaddedAverage consumption;
    PaddedAverage demand;
    PaddedAverage period;
    double recent_peaks[RECENT_PEAK_SLICES]; /* newest first */
    Forecast forecast;
} Estimator;

/* NAN where there are too few samples to tell. */
typedef struct Estimate {
    double average_bytes;
    double deviation_bytes;
    double padded_bytes;
    double peak_bytes;
    double recent_peak_bytes;
    double observed_seconds;
    double demand_bytes_per_second;
    double desired_bytes;
    Outlook outlook;
} Estimate;

void estimator_sample(Estimator *estimator, const EstimatorSettings *settings, const Sample *sample);
Estimate estimator_read(const Estimator *estimator, const EstimatorSettings *settings);
double estimator_recent_peak(const Estimator *estimator);

/* The time between samples at which the headroom cannot vanish unseen: 100 ms at the least, and INFINITY
 * without demand. It rests on the headroom and not on the surplus, which sampling faster would raise again.
 */
double estimator_safe_interval(const Estimator *estimator, const EstimatorSettings *settings,
                               double headroom_bytes);

void estimator_transfer(Codec *codec, Estimator *estimator);

/* Moves it onto a clock that reads `seconds` more. */
void estimator_shift(Estimator *estimator, double seconds);

static inline bool estimator_started(const Estimator *estimator)
{
    return estimator->consumption.samples > 0;
}
