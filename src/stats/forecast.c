#include "stats/forecast.h"

#include <math.h>

#include "base/macros.h"

_Static_assert(sizeof(Forecast) <= 800, "there is one for each of 10,000 processes");

/* A subject is not called steady before the fastest kind of growth has had time to show. */
static const double LEARNING_SECONDS = 300;

static const double WARNING_ROOM = 1.5;
static const double WARNING_SECONDS = 1000;
static const double CRITICAL_ROOM = 0.42;
static const double CRITICAL_SHARE = 0.3;
static const double CRITICAL_SECONDS = 900;
static const double HYSTERESIS = 1.5;
static const double HOLD_SHARE = 0.05;
static const double MIN_HOLD_SECONDS = 45;
static const double MAX_HOLD_SECONDS = 1800;
static const double BRINK_SHARE = 0.03;
static const double BRINK_HOLD_SECONDS = 600;
static const double RELEASE_SHARE = 0.5;

static bool is_growing(const Growth *growth)
{
    return growth->bytes_per_second > 0;
}

static double rise_bytes(const Forecast *forecast)
{
    return forecast->growth.floor_bytes - forecast->growth.start_bytes;
}

static double room_bytes(const Forecast *forecast)
{
    double limit = (double)forecast->ladder.bytes + forecast->headroom_bytes;
    double room = limit - forecast->growth.floor_bytes - forecast->growth.swing_bytes;

    return MAX(room, 0);
}

static Alert deserved_alert(const Forecast *forecast)
{
    const Growth *growth = &forecast->growth;
    double room = room_bytes(forecast), rise = rise_bytes(forecast);

    if (!is_growing(growth) || (forecast->alert == ALERT_NONE && (growth->levelling || growth->familiar)))
        return ALERT_NONE;

    bool lasting = growth->seconds >= WARNING_SECONDS || forecast->alert != ALERT_NONE;
    bool large = rise >= CRITICAL_SHARE * growth->floor_bytes;
    bool soon = room < CRITICAL_SECONDS * growth->bytes_per_second;

    if (room < CRITICAL_ROOM * rise * (forecast->alert == ALERT_CRITICAL ? HYSTERESIS : 1) &&
        (large || (lasting && soon)))
        return ALERT_CRITICAL;
    if (lasting && room < WARNING_ROOM * rise * (forecast->alert != ALERT_NONE ? HYSTERESIS : 1))
        return ALERT_WARNING;
    return ALERT_NONE;
}

static bool is_at_brink(const Forecast *forecast)
{
    return forecast->headroom_bytes <= BRINK_SHARE * forecast->ladder.bytes;
}

static double hold_seconds(const Forecast *forecast)
{
    double seconds = MIN(HOLD_SHARE * forecast->growth.seconds, MAX_HOLD_SECONDS);

    return MAX(seconds, is_at_brink(forecast) ? BRINK_HOLD_SECONDS : MIN_HOLD_SECONDS);
}

static void start_trend(Forecast *forecast, double bytes)
{
    ladder_start(&forecast->ladder, bytes);
    forecast->growth = (Growth){ 0 };
    forecast->alert = ALERT_NONE;
    forecast->calm_seconds = 0;
    forecast->started = true;
}

void forecast_sample(Forecast *forecast, const ForecastInput *input)
{
    double elapsed = forecast->started ? input->elapsed_seconds : 0, bytes = input->bytes;
    Growth *growth = &forecast->growth;
    bool released =
        forecast->alert != ALERT_NONE && bytes < growth->floor_bytes - RELEASE_SHARE * rise_bytes(forecast);

    ceiling_sample(&forecast->ceiling, elapsed, bytes, input->horizon_seconds);
    if (!forecast->started || input->warming_up || (released && is_at_brink(forecast))) {
        start_trend(forecast, bytes);
        elapsed = 0;
    }
    forecast->headroom_bytes = isnan(input->headroom_bytes) ? INFINITY : MAX(input->headroom_bytes, 0);

    bool stopped = forecast->calm_seconds > 0;
    if (ladder_sample(&forecast->ladder, elapsed, bytes)) {
        Growth latest = ladder_growth(&forecast->ladder, forecast->headroom_bytes);

        stopped = !is_growing(&latest);
        if (!stopped || forecast->alert == ALERT_NONE)
            *growth = latest;
    } else if (is_growing(growth) && !stopped) {
        growth->floor_bytes = MIN(growth->floor_bytes + growth->bytes_per_second * elapsed, bytes);
    }

    Alert alert = stopped ? ALERT_NONE : deserved_alert(forecast);
    forecast->calm_seconds = alert < forecast->alert ? forecast->calm_seconds + elapsed : 0;
    if (alert > forecast->alert) {
        forecast->alert = alert;
    } else if (alert < forecast->alert && (released || isinf(forecast->headroom_bytes) ||
                                           forecast->calm_seconds > hold_seconds(forecast))) {
        *growth = released ? (Growth){ 0 } : ladder_growth(&forecast->ladder, forecast->headroom_bytes);
        forecast->alert = MIN(deserved_alert(forecast), forecast->alert);
        forecast->calm_seconds = 0;
    }
}

static double time_to_limit(const Forecast *forecast)
{
    double seconds = room_bytes(forecast) / forecast->growth.bytes_per_second;
    double acceleration = forecast->growth.acceleration;

    if (isinf(seconds))
        return NAN;
    return acceleration > 0 ? log1p(acceleration * seconds) / acceleration : seconds;
}

Outlook forecast_read(const Forecast *forecast)
{
    Outlook outlook = { .trend = TREND_STEADY,
                        .alert = forecast->alert,
                        .time_to_limit_seconds = NAN,
                        .ceiling_bytes = ceiling_read(&forecast->ceiling) };

    if (is_growing(&forecast->growth)) {
        outlook.trend = TREND_GROWING;
        outlook.growth_bytes_per_second = forecast->growth.bytes_per_second;
        outlook.time_to_limit_seconds = time_to_limit(forecast);
    } else if (forecast->ladder.seconds < LEARNING_SECONDS) {
        outlook.trend = TREND_LEARNING;
        outlook.growth_bytes_per_second = NAN;
    }
    return outlook;
}

void forecast_transfer(Codec *codec, Forecast *forecast)
{
    Growth *growth = &forecast->growth;
    float *amounts[] = { &growth->bytes_per_second, &growth->acceleration, &growth->seconds,
                         &growth->start_bytes,      &growth->floor_bytes,  &growth->swing_bytes,
                         &forecast->calm_seconds };

    ceiling_transfer(codec, &forecast->ceiling);
    ladder_transfer(codec, &forecast->ladder);
    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        codec_float(codec, amounts[i]);
        codec_require(codec, isfinite(*amounts[i]) && *amounts[i] >= 0);
    }
    codec_bool(codec, &growth->levelling);
    codec_bool(codec, &growth->familiar);
    codec_float(codec, &forecast->headroom_bytes);
    codec_u8(codec, &forecast->alert);
    codec_bool(codec, &forecast->started);
    codec_require(codec, forecast->headroom_bytes >= 0 && forecast->alert <= ALERT_CRITICAL);
}
