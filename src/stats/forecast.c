#include "stats/forecast.h"

#include <math.h>

#include "base/macros.h"

_Static_assert(sizeof(Forecast) <= 800, "there is one for each of 10,000 processes");

/* A subject is not called steady before the fastest kind of growth has had time to show. */
static const double LEARNING_SECONDS = 300;
/* Nor while the floor is above that of this rung, three to six minutes ago, by this share and this much. */
static const int SETTLING_RUNG = 3;
static const double SETTLING_SHARE = 0.02;
static const double SETTLING_BYTES = 1 << 20;
/* A longer gap is cut to this. Every run has ended by then, and the clock keeps its precision. */
static const double MAX_GAP_SECONDS = 366 * 86400;

/* Lasting growth is a warning once the room is under this many times the rise: 43% of the way to the limit.
 */
static const double WARNING_ROOM = 1.35;
/* Growth that feeds on itself is one sooner. Its rise is this share of the floor... */
static const double COMPOUND_SHARE = 0.22;
/* ...it has this share of its rate from speeding up; more than the second figure is the start of a wave... */
static const double MIN_COMPOUND_RATE = 0.58;
static const double MAX_COMPOUND_RATE = 0.85;
/* ...and the rate grows by no more than e to this power before the limit. */
static const double COMPOUND_ROOM = 1.9;
/* Growth is critical at 70% of the way, which a cache that is sized at two thirds of its limit stays below...
 */
static const double CRITICAL_ROOM = 0.42;
/* ...if it makes up this share of the floor, or if it is lasting and the limit is this near. */
static const double CRITICAL_SHARE = 0.3;
static const double CRITICAL_SECONDS = 3600;
/* An alert keeps its level until the room is this many times what raised it. */
static const double HYSTERESIS = 1.5;

/* A verdict outlives its cause by this much at least, so that one odd bucket cannot end it. */
static const double MIN_HOLD_SECONDS = 45;
/* While growth pauses, a new high by this share of the rise shows that it goes on. */
static const double PROGRESS_SHARE = 0.02;
/* Such a high is critical at 87% of the way, with no run to show for it. */
static const double UNEVEN_ROOM = 0.15;
/* A verdict waits for a setback of up to this share of the rise to be made up. */
static const double SETBACK_SHARE = 0.15;
/* With headroom under this share of consumption, reclaim may be all that holds a leak still... */
static const double BRINK_SHARE = 0.03;
/* ...so there an alert outlives the growth by this much. */
static const double BRINK_HOLD_SECONDS = 600;
/* Growth is not moving while consumption varies by less than this share of what it should add. */
static const double FLAT_SHARE = 0.1;
/* Giving back this share of the rise is a release, which ends an alert at once. */
static const double RELEASE_SHARE = 0.5;

static double limit_bytes(const Forecast *forecast)
{
    return (double)forecast->ladder.bytes + forecast->headroom_bytes;
}

static bool is_at_brink(const Forecast *forecast)
{
    return forecast->headroom_bytes <= BRINK_SHARE * forecast->ladder.bytes;
}

/* Under a swing the floor is known only roughly, so a trough may lie well below it. */
static bool is_release(const Growth *growth, double bytes)
{
    double part = RELEASE_SHARE * growth_rise(growth);

    return bytes < growth->floor_bytes - part - MIN(growth->swing_bytes, part);
}

static bool is_large(const Growth *growth)
{
    return growth_rise(growth) >= CRITICAL_SHARE * growth->floor_bytes;
}

static bool compounds(const Growth *growth, double limit_bytes, bool alerting)
{
    double share = growth->acceleration * growth_rise(growth) / growth->bytes_per_second;
    double slack = alerting ? HYSTERESIS : 1;

    return growth->lasting && growth_rise(growth) > COMPOUND_SHARE * growth->floor_bytes &&
           share > MIN_COMPOUND_RATE / slack && (alerting || share < MAX_COMPOUND_RATE) &&
           growth->acceleration * growth_time_to_limit(growth, limit_bytes) < slack * COMPOUND_ROOM;
}

static Alert deserved_alert(const Forecast *forecast, const Growth *growth, Alert present)
{
    bool alerting = present != ALERT_NONE;

    if (!growth_exists(growth) || forecast->paused || (growth->levelling && !alerting))
        return ALERT_NONE;

    double room = growth_room(growth, limit_bytes(forecast)), rise = growth_rise(growth);
    bool near = growth->lasting && room < CRITICAL_SECONDS * growth->bytes_per_second;

    if (present == ALERT_CRITICAL ? room < HYSTERESIS * CRITICAL_ROOM * rise
                                  : room < CRITICAL_ROOM * rise && (is_large(growth) || near))
        return ALERT_CRITICAL;
    if (alerting ? room < HYSTERESIS * WARNING_ROOM * rise : room < WARNING_ROOM * rise && growth->lasting)
        return ALERT_WARNING;
    return compounds(growth, limit_bytes(forecast), alerting) ? ALERT_WARNING : ALERT_NONE;
}

static void drop_growth(Forecast *forecast)
{
    forecast->growth = (Growth){ 0 };
    forecast->alert = ALERT_NONE;
    forecast->calm_seconds = 0;
    forecast->paused = false;
}

/* Runs break and leads change. An alert is about all the growth since it began, so it keeps the start. */
static void renew_growth(Forecast *forecast)
{
    Growth *growth = &forecast->growth, latest = growth_find(&forecast->ladder, forecast->headroom_bytes);

    forecast->paused = growth_exists(growth) && !growth_exists(&latest);
    if (forecast->paused)
        return;
    if (forecast->alert != ALERT_NONE)
        latest.start_bytes = MIN(latest.start_bytes, growth->start_bytes);
    *growth = latest;
}

/* Keeps the floor current between buckets. */
static void advance_growth(Growth *growth, double elapsed_seconds, double bytes)
{
    double rate = growth->bytes_per_second;
    double setback_seconds = MIN(growth->floor_bytes - bytes, SETBACK_SHARE * growth_rise(growth)) / rate;

    /* A major collection may set a leak back. Wait for as long as it would take to make up for that. */
    if (setback_seconds > growth->pause_seconds / 2)
        growth->pause_seconds += setback_seconds;
    growth->floor_bytes = MIN(growth->floor_bytes + rate * elapsed_seconds, bytes);
}

/* Growth that is too uneven for any run keeps its verdict for as long as it sets new highs. */
static void watch_pause(Forecast *forecast, double bytes)
{
    Growth *growth = &forecast->growth;

    if (bytes - growth->swing_bytes > growth->floor_bytes + PROGRESS_SHARE * growth_rise(growth)) {
        growth->floor_bytes = bytes - growth->swing_bytes;
        forecast->calm_seconds = 0;
        if (growth_room(growth, limit_bytes(forecast)) < UNEVEN_ROOM * growth_rise(growth) &&
            is_large(growth))
            forecast->alert = ALERT_CRITICAL;
    }
}

/* A verdict rises at once, and falls only after a while. */
static void update_verdict(Forecast *forecast, double elapsed_seconds)
{
    if (isinf(forecast->headroom_bytes))
        forecast->alert = ALERT_NONE;

    Alert alert = deserved_alert(forecast, &forecast->growth, forecast->alert);
    if (alert < forecast->alert || forecast->paused) {
        double hold = is_at_brink(forecast) ? BRINK_HOLD_SECONDS : MIN_HOLD_SECONDS;

        forecast->calm_seconds += elapsed_seconds;
        if (forecast->calm_seconds <= MAX(hold, forecast->growth.pause_seconds))
            return;
    }
    forecast->alert = alert;
    forecast->calm_seconds = 0;
    if (forecast->paused)
        drop_growth(forecast);
}

/* Stairs rise for minutes before any rung has a run to show for it. */
static bool has_settled(const Ladder *ladder)
{
    double rise = (double)ladder->rungs[0].floor - ladder->rungs[SETTLING_RUNG].floor;

    return ladder->seconds >= LEARNING_SECONDS && rise <= MAX(SETTLING_SHARE * ladder->bytes, SETTLING_BYTES);
}

/* A rise that may yet prove to be growth is no reason for an alert, and none for an all-clear. */
static bool is_steady(const Forecast *forecast)
{
    return !growth_exists(&forecast->growth) && (forecast->learnt || has_settled(&forecast->ladder)) &&
           !growth_is_pending(&forecast->ladder);
}

void forecast_sample(Forecast *forecast, const ForecastInput *input)
{
    Growth *growth = &forecast->growth;
    double elapsed = forecast->started ? MIN(input->elapsed_seconds, MAX_GAP_SECONDS) : 0;
    bool released = is_release(growth, input->bytes);
    /* What the kernel took back must not make the next leak look familiar. */
    bool killed = released && is_at_brink(forecast);

    ceiling_sample(&forecast->ceiling, elapsed, input->bytes, input->horizon_seconds);
    forecast->headroom_bytes = isnan(input->headroom_bytes) ? INFINITY : MAX(input->headroom_bytes, 0);
    if (!forecast->started || input->warming_up || killed) {
        ladder_start(&forecast->ladder, input->bytes);
        drop_growth(forecast);
        forecast->started = true;
        forecast->learnt = false;
        return;
    }

    bool news = ladder_sample(&forecast->ladder, elapsed, input->bytes);
    if (released)
        drop_growth(forecast);
    else if (forecast->paused)
        watch_pause(forecast, input->bytes);
    else if (growth_exists(growth))
        advance_growth(growth, elapsed, input->bytes);
    if (news)
        renew_growth(forecast);
    update_verdict(forecast, elapsed);
    if (news)
        forecast->learnt = is_steady(forecast);
}

/* The verdict outlives the growth, but its rate and time must not. They are void once it has paused at the
 * brink for longer than it is apt to, or has stood still for as long as it should have taken to reach the
 * limit. */
static bool has_stopped(const Forecast *forecast, double time_to_limit_seconds)
{
    const Growth *growth = &forecast->growth;
    double lasted_seconds = growth_rise(growth) / growth->bytes_per_second;

    return (forecast->paused && is_at_brink(forecast) && forecast->calm_seconds > growth->pause_seconds) ||
           ladder_is_flat(&forecast->ladder, time_to_limit_seconds, lasted_seconds,
                          FLAT_SHARE * growth->bytes_per_second);
}

Outlook forecast_read(const Forecast *forecast)
{
    Outlook outlook = { .trend = TREND_STEADY,
                        .alert = forecast->alert,
                        .time_to_limit_seconds = NAN,
                        .ceiling_bytes = ceiling_read(&forecast->ceiling),
                        .doubling_seconds = NAN };

    if (growth_exists(&forecast->growth)) {
        double seconds = isinf(forecast->headroom_bytes)
                             ? NAN
                             : growth_time_to_limit(&forecast->growth, limit_bytes(forecast));

        outlook.trend = TREND_GROWING;
        if (!has_stopped(forecast, seconds)) {
            outlook.growth_bytes_per_second = forecast->growth.bytes_per_second;
            outlook.time_to_limit_seconds = seconds;
            if (forecast->growth.acceleration > 0)
                outlook.doubling_seconds = M_LN2 / forecast->growth.acceleration;
        }
    } else if (!forecast->learnt) {
        outlook.trend = TREND_LEARNING;
        outlook.growth_bytes_per_second = NAN;
    }
    return outlook;
}

Alert forecast_alert_at(const Forecast *forecast, double bytes)
{
    Growth growth = forecast->growth;

    growth.floor_bytes = MIN(growth.floor_bytes, bytes);
    growth.swing_bytes = 0;
    growth.levelling = false;
    return deserved_alert(forecast, &growth, ALERT_NONE);
}

void forecast_transfer(Codec *codec, Forecast *forecast)
{
    ceiling_transfer(codec, &forecast->ceiling);
    ladder_transfer(codec, &forecast->ladder);
    growth_transfer(codec, &forecast->growth);
    codec_float(codec, &forecast->headroom_bytes);
    codec_float(codec, &forecast->calm_seconds);
    codec_u8(codec, &forecast->alert);
    codec_bool(codec, &forecast->paused);
    codec_bool(codec, &forecast->started);
    codec_bool(codec, &forecast->learnt);
    codec_require(codec, forecast->headroom_bytes >= 0 && forecast->calm_seconds >= 0 &&
                             forecast->alert <= ALERT_CRITICAL);
}
