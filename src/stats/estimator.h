/* What is known about one series of consumption figures, in constant time and memory per sample. Times are
 * seconds on any clock that does not step. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>

#include "stats/average.h"

typedef struct EstimatorSettings {
    unsigned weight_percent;
    double padding;
    double threshold_seconds; /* a shorter gap between samples is too noisy to give a rate */
} EstimatorSettings;

#define ESTIMATOR_DEFAULTS \
    ((EstimatorSettings){ .weight_percent = 25, .padding = 3, .threshold_seconds = 0.01 })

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
} Estimate;

void estimator_sample(Estimator *estimator, const EstimatorSettings *settings, double time, double bytes);
Estimate estimator_read(const Estimator *estimator, const EstimatorSettings *settings);
double estimator_recent_peak(const Estimator *estimator);

static inline bool estimator_started(const Estimator *estimator)
{
    return estimator->consumption.samples > 0;
}
