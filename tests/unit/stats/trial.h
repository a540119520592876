/* Runs a forecast in simulated time, with uneven samples in whole pages, and notes what it said. */
#pragma once

#include "harness.h"

#include "stats/forecast.h"

#define MIB 1048576.0

enum {
    MINUTE = 60,
    HOUR = 3600,
    DAY = 86400
};

/* Where noise can fool the forecast, it may do so in RARELY of the trials. */
enum {
    TRIALS = 20,
    RARELY = 2
};

typedef struct Trial {
    double period; /* between samples, on average */
    double limit;
    double level; /* the true floor */
    double noise;
    double saw; /* the height of a collector's teeth */
    double saw_seconds;
    bool warming_up;

    double time;
    Forecast forecast;
    Outlook outlook;
    Alert worst;
    bool grew;
    bool was_steady;
    int drops; /* how often the alert fell */
} Trial;

static inline double random_scale(double low, double high)
{
    return exp(random_uniform(log(low), log(high)));
}

static inline void trial_sample(Trial *trial, double elapsed)
{
    Alert before = trial->outlook.alert;

    trial->time += elapsed;

    double tooth = trial->saw > 0 ? trial->saw * fmod(trial->time / trial->saw_seconds, 1) : 0;
    double bytes = fmax(0, round((trial->level + tooth + random_normal(0, trial->noise)) / 4096) * 4096);

    forecast_sample(&trial->forecast, &(ForecastInput){ .elapsed_seconds = elapsed,
                                                        .bytes = bytes,
                                                        .headroom_bytes = trial->limit - bytes,
                                                        .horizon_seconds = HOUR,
                                                        .warming_up = trial->warming_up });
    trial->outlook = forecast_read(&trial->forecast);
    trial->worst = MAX(trial->worst, trial->outlook.alert);
    trial->grew |= trial->outlook.trend == TREND_GROWING;
    trial->was_steady |= trial->outlook.trend == TREND_STEADY;
    trial->drops += trial->outlook.alert < before;
}

/* For `seconds`, the level changes at a rate that starts at `rate` and grows by the share `gain` each second.
 */
static inline void trial_curve(Trial *trial, double seconds, double rate, double gain)
{
    while (seconds > 0) {
        double elapsed = fmin(trial->period * random_uniform(0.7, 1.3), seconds);

        trial->level += rate * (gain != 0 ? expm1(gain * elapsed) / gain : elapsed);
        rate *= exp(gain * elapsed);
        seconds -= elapsed;
        trial_sample(trial, elapsed);
    }
}

static inline void trial_ramp(Trial *trial, double seconds, double level)
{
    trial_curve(trial, seconds, (level - trial->level) / seconds, 0);
}

static inline void trial_hold(Trial *trial, double seconds)
{
    trial_curve(trial, seconds, 0, 0);
}

/* A service of any size, sampled as Prometheus might, with twice as much again to spare. */
static inline Trial trial_service(void)
{
    double level = random_scale(64 * MIB, 65536 * MIB);

    return (Trial){ .period = random_scale(5, 300),
                    .level = level,
                    .limit = 3 * level,
                    .noise = level * random_scale(1e-5, 2e-3) };
}

/* A new process in a small cgroup, sampled as the daemon might. */
static inline Trial trial_newborn(void)
{
    return (Trial){ .period = random_scale(0.1, 5),
                    .level = random_uniform(0, 8) * MIB,
                    .limit = random_uniform(128, 1024) * MIB };
}

#define assert_near(value, truth, share) ck_assert_double_eq_tol(value, truth, (share) * (truth))
