/* Whether a subject is growing, when it will reach its limit, and whether that deserves an alert, in constant
 * time and memory per sample. docs/forecast.md explains the method. Start from `{ 0 }`. A forecast keeps its
 * own clock, so a saved one needs no shifting. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/ceiling.h"
#include "stats/codec.h"
#include "stats/growth.h"
#include "stats/ladder.h"

typedef enum Trend {
    TREND_LEARNING,
    TREND_STEADY,
    TREND_GROWING
} Trend;
typedef enum Alert {
    ALERT_NONE,
    ALERT_WARNING,
    ALERT_CRITICAL
} Alert;

typedef struct ForecastInput {
    double elapsed_seconds; /* since the last sample, >= 0 */
    double bytes;
    double headroom_bytes; /* NAN if unknown: no alert, no time */
    double horizon_seconds;
    bool warming_up; /* the trend forgets, and stays learning; the ceiling goes on */
} ForecastInput;

typedef struct Outlook {
    Trend trend;
    Alert alert;
    double growth_bytes_per_second; /* 0 if steady or if the growth has stopped, NAN if learning */
    double time_to_limit_seconds;   /* NAN unless that is above 0 */
    double ceiling_bytes;
    double doubling_seconds; /* in which the rate doubles, as the time to the limit assumes; else NAN */
} Outlook;

typedef struct Forecast {
    Ceiling ceiling;
    Ladder ladder;
    Growth growth;
    float headroom_bytes; /* INFINITY if unknown */
    float calm_seconds;   /* for how long the verdict has been higher than it deserves */
    uint8_t alert;
    bool paused; /* the ladder shows no growth, and `growth` is the last that it showed */
    bool started;
    bool learnt; /* without growth, the trend is steady and not learning */
} Forecast;

void forecast_sample(Forecast *forecast, const ForecastInput *input);

/* As of the last sample. */
Outlook forecast_read(const Forecast *forecast);

/* The alert that the growth deserves if consumption is known only to have reached `bytes`. */
Alert forecast_alert_at(const Forecast *forecast, double bytes);

/* Part of the state file's format. */
void forecast_transfer(Codec *codec, Forecast *forecast);
