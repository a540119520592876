#include "stats/estimator.h"

#include <math.h>

/* At the padded demand, this many samples fall before the headroom is gone. */
#define SAMPLES_BEFORE_LIMIT 10
#define MIN_INTERVAL_SECONDS 0.1
/* Demand decays but never reaches 0; less than a page a second is none. */
#define MIN_DEMAND_BYTES_PER_SECOND 4096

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

void estimator_sample(Estimator *estimator, const EstimatorSettings *settings, const Sample *sample)
{
    double time = sample->time, bytes = sample->bytes;

    if (!estimator_started(estimator)) {
        estimator->first_time = estimator->last_time = estimator->rate_time = time;
        estimator->rate_bytes = bytes;
    }
    time = fmax(time, estimator->last_time);

    padded_average_sample(&estimator->consumption, bytes, settings->weight_percent);
    sample_peaks(estimator, time, bytes);
    sample_demand(estimator, settings, time, bytes);
    forecast_sample(&estimator->forecast, &(ForecastInput){
                                              .elapsed_seconds = time - estimator->last_time,
                                              .bytes = bytes,
                                              .headroom_bytes = sample->headroom_bytes,
                                              .horizon_seconds = settings->horizon_seconds,
                                              .warming_up = sample->warming_up,
                                          });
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
        return (Estimate){ NAN, NAN, NAN,
                           NAN, NAN, NAN,
                           NAN, NAN, { TREND_LEARNING, ALERT_NONE, NAN, NAN, NAN, NAN } };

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
        .outlook = forecast_read(&estimator->forecast),
    };
}

double estimator_safe_interval(const Estimator *estimator, const EstimatorSettings *settings,
                               double headroom_bytes)
{
    double demand = padded_average_value(&estimator->demand, settings->padding);

    if (demand < MIN_DEMAND_BYTES_PER_SECOND || isnan(headroom_bytes))
        return INFINITY;
    return fmax(headroom_bytes / demand / SAMPLES_BEFORE_LIMIT, MIN_INTERVAL_SECONDS);
}

static void transfer_average(Codec *codec, PaddedAverage *average)
{
    codec_double(codec, &average->average);
    codec_double(codec, &average->deviation);
    codec_u32(codec, &average->samples);
}

void estimator_transfer(Codec *codec, Estimator *estimator)
{
    codec_double(codec, &estimator->first_time);
    codec_double(codec, &estimator->last_time);
    codec_double(codec, &estimator->last_bytes);
    codec_double(codec, &estimator->peak_bytes);
    codec_double(codec, &estimator->rate_time);
    codec_double(codec, &estimator->rate_bytes);
    transfer_average(codec, &estimator->consumption);
    transfer_average(codec, &estimator->demand);
    transfer_average(codec, &estimator->period);
    for (int i = 0; i < RECENT_PEAK_SLICES; i++)
        codec_double(codec, &estimator->recent_peaks[i]);
    forecast_transfer(codec, &estimator->forecast);
    codec_require(codec,
                  isfinite(estimator->last_time - estimator->first_time) && isfinite(estimator->rate_time));
}

void estimator_shift(Estimator *estimator, double seconds)
{
    estimator->first_time += seconds;
    estimator->last_time += seconds;
    estimator->rate_time += seconds;
}
