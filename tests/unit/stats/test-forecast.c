/* Odd input, and saved state. */
#include "trial.h"

enum {
    SAVED_BYTES = 791
};

static void save(Forecast *forecast, unsigned char *data)
{
    Codec codec = { .data = data, .size = SAVED_BYTES };

    forecast_transfer(&codec, forecast);
    assert_that(!codec.failed && codec.position == SAVED_BYTES, "the format has changed its size");
}

static bool load(Forecast *forecast, unsigned char *data)
{
    Codec codec = { .data = data, .size = SAVED_BYTES, .reading = true };

    *forecast = (Forecast){ 0 };
    forecast_transfer(&codec, forecast);
    return !codec.failed;
}

static void assert_sound(const Forecast *forecast)
{
    Outlook outlook = forecast_read(forecast);

    if (outlook.trend == TREND_GROWING)
        assert_that((outlook.growth_bytes_per_second > 0 || isnan(outlook.time_to_limit_seconds)) &&
                        outlook.growth_bytes_per_second >= 0 && isfinite(outlook.growth_bytes_per_second) &&
                        !(outlook.time_to_limit_seconds < 0) && !isinf(outlook.time_to_limit_seconds),
                    "rate %g, time %g", outlook.growth_bytes_per_second, outlook.time_to_limit_seconds);
    else
        assert_that(outlook.alert == ALERT_NONE && isnan(outlook.time_to_limit_seconds), "not growing");
}

/* Leaks, rests and jumps, with samples from none to years apart. */
static ForecastInput wild_input(double *bytes, double *rate)
{
    double elapsed = random_range(0, 9) ? random_uniform(0, 60) : 0;

    if (random_range(0, 199) == 0)
        *rate = random_range(-1, 2) * random_scale(1, 1e8);
    if (random_range(0, 299) == 0)
        *bytes = random_range(0, 1) * random_scale(1, 1e15);
    if (random_range(0, 299) == 0)
        elapsed = random_scale(1e-9, 1e9);
    *bytes = fmax(0, *bytes + *rate * elapsed * random_uniform(0, 2));

    return (ForecastInput){ .elapsed_seconds = elapsed,
                            .bytes = floor(*bytes),
                            .headroom_bytes = random_range(0, 499) ? *bytes * random_uniform(-0.1, 1) : NAN,
                            .horizon_seconds = HOUR,
                            .warming_up = random_range(0, 4999) == 0 };
}

TEST(a_forecast_that_is_saved_after_every_sample_continues_identically)
{
    Forecast original = { 0 }, copy = { 0 };
    unsigned char expected[SAVED_BYTES], saved[SAVED_BYTES];
    double bytes = 0, rate = 0;
    int alerts = 0;

    for (int i = 0; i < 20000; i++) {
        ForecastInput input = wild_input(&bytes, &rate);

        forecast_sample(&original, &input);
        forecast_sample(&copy, &input);
        save(&original, expected);
        save(&copy, saved);
        assert_that(memcmp(expected, saved, SAVED_BYTES) == 0, "differs at sample %d", i);
        assert_that(load(&copy, saved), "refused at sample %d", i);
        assert_sound(&copy);
        alerts += copy.alert != ALERT_NONE;
    }
    ck_assert_int_gt(alerts, 0);
}

TEST(damaged_state_is_refused_or_harmless)
{
    Trial trial = trial_service();
    unsigned char data[SAVED_BYTES];
    int refused = 0;

    trial_ramp(&trial, DAY, 2.5 * trial.level);
    for (int i = 0; i < 2000; i++) {
        Trial damaged = trial;

        save(&trial.forecast, data);
        data[random_range(0, SAVED_BYTES - 1)] = random_bits();
        if (!load(&damaged.forecast, data)) {
            refused++;
            continue;
        }
        trial_hold(&damaged, 10 * damaged.period);
        assert_sound(&damaged.forecast);
    }
    ck_assert_int_gt(refused, 0);
}

TEST(repeating_a_sample_with_no_time_between_changes_nothing)
{
    Trial once = { .period = 1, .limit = 700 * MIB }, twice = once;

    for (int second = 0; second < 600; second++) {
        once.level = twice.level = second * MIB;
        trial_sample(&once, 1);
        trial_sample(&twice, 1);
        trial_sample(&twice, 0);
        assert_that(once.outlook.alert == twice.outlook.alert, "second %d", second);
    }
    ck_assert_int_eq(twice.outlook.alert, ALERT_CRITICAL);
    ck_assert_double_eq(once.outlook.time_to_limit_seconds, twice.outlook.time_to_limit_seconds);
}
