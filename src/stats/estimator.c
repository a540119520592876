#include "stats/estimator.h"

#include <math.h>

static double slice_of(const Estimator *estimator, double time)
{
    return floor((time - estimator->first_time) / RECENT_PEAK_SLICE_SECONDS);
}

static void sample_peaks(Estimator *estimator, double time, double bytes)
{
    double *peaks = estimator->recent_peaks;
    int passed =
        (int)fmin(slice_of(estimator, time) - slice_of(estimator, estimator->last_time), RECENT_PEAK_SLICES);

    if (passed > 0)
        for (int i = RECENT_PEAK_SLICES - 1; i >= 0; i--)
            peaks[i] = i >= passed ? peaks[i - passed] : 0;
    peaks[0] = fmax(peaks[0], bytes);
    estimator->peak_bytes = fmax(estimator->peak_bytes, bytes);
}

/* A sample that comes too soon leaves the starting point alone, so its rise counts with the next. */
static void sample_demand(Estimator *estimator, const EstimatorSettings *settings, double time, double bytes)
{
    double elapsed = time - estimator->rate_time;

    if (elapsed <= settings->threshold_seconds)
        return;
    padded_average_sample(&estimator->demand, fmax(0, bytes - estimator->rate_bytes) / elapsed,
                          settings->weight_percent);
    padded_average_sample(&estimator->period, elapsed, settings->weight_percent);
    estimator->rate_time = time;
    estimator->rate_bytes = bytes;
}

void estimator_sample(Estimator *estimator, const EstimatorSettings *settings, double time, double bytes)
{
    if (!estimator_started(estimator)) {
        estimator->first_time = estimator->last_time = estimator->rate_time = time;
        estimator->rate_bytes = bytes;
    }
    time = fmax(time, estimator->last_time);

    padded_average_sample(&estimator->consumption, bytes, settings->weight_percent);
    sample_peaks(estimator, time, bytes);
    sample_demand(estimator, settings, time, bytes);
    estimator->last_time = time;
    estimator->last_bytes = bytes;
}

double estimator_recent_peak(const Estimator *estimator)
{
    double peak = 0;

    for (int i = 0; i < RECENT_PEAK_SLICES; i++)
        if (estimator->recent_peaks[i] > peak)
            peak = estimator->recent_peaks[i];
    return peak;
}

Estimate estimator_read(const Estimator *estimator, const EstimatorSettings *settings)
{
    if (!estimator_started(estimator))
        return (Estimate){ NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN };

    double demand =
        estimator->demand.samples > 0 ? padded_average_value(&estimator->demand, settings->padding) : NAN;
    return (Estimate){
        .average_bytes = estimator->consumption.average,
        .deviation_bytes = estimator->consumption.deviation,
        .padded_bytes = padded_average_value(&estimator->consumption, settings->padding),
        .peak_bytes = estimator->peak_bytes,
        .recent_peak_bytes = estimator_recent_peak(estimator),
        .observed_seconds = estimator->last_time - estimator->first_time,
        .demand_bytes_per_second = demand,
        .desired_bytes = demand * padded_average_value(&estimator->period, settings->padding),
    };
}
