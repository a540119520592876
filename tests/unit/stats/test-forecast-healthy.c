/* What must not raise an alert. */
#include "trial.h"

TEST(a_flat_subject_is_learning_and_then_steady)
{
    Trial trial = { .period = 1, .limit = MIB };

    ck_assert_int_eq(forecast_read(&trial.forecast).trend, TREND_LEARNING);
    trial_hold(&trial, MINUTE);
    ck_assert_int_eq(trial.outlook.trend, TREND_LEARNING);
    ck_assert_double_nan(trial.outlook.growth_bytes_per_second);
    trial_hold(&trial, 5 * MINUTE);
    ck_assert_int_eq(trial.outlook.trend, TREND_STEADY);
    ck_assert_double_eq(trial.outlook.growth_bytes_per_second, 0);
    ck_assert_double_nan(trial.outlook.time_to_limit_seconds);
}

TEST(a_steady_subject_never_alerts_however_little_room_it_has)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();

        for (int hour = 0; hour < 48; hour++) {
            trial.limit = trial.level * (1 + 2 * pow(0.7, hour));
            trial_hold(&trial, HOUR);
        }
        ck_assert(!trial.grew);
        ck_assert_int_eq(trial.worst, ALERT_NONE);
    }
}

TEST(a_working_set_that_is_allocated_at_the_start_is_not_growth)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();

        trial_ramp(&trial, random_scale(0.1, 40), 0.99 * trial.limit);
        trial_hold(&trial, HOUR);
        ck_assert(!trial.grew);
    }
}

TEST(a_cache_that_quickly_fills_two_thirds_of_its_limit_raises_nothing)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();

        trial_ramp(&trial, random_scale(MINUTE, 15 * MINUTE), trial.limit * 2 / 3);
        trial_hold(&trial, HOUR);
        ck_assert_int_eq(trial.worst, ALERT_NONE);
        ck_assert_int_eq(trial.outlook.trend, TREND_STEADY);
    }
}

TEST(a_warm_up_of_hours_that_levels_off_below_the_limit_rarely_alerts)
{
    int alerts = 0;

    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double scale = random_scale(HOUR, 12 * HOUR);

        trial_curve(&trial, 8 * scale, 1.4 * trial.level / scale, -1 / scale);
        ck_assert(trial.grew);
        alerts += trial.worst != ALERT_NONE;
    }
    ck_assert_int_le(alerts, RARELY);
}

TEST(a_sawtooth_near_the_limit_is_familiar_after_its_first_tooth)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();

        trial.period = 10;
        trial.saw = 1.7 * trial.level;
        trial.saw_seconds = random_scale(MINUTE, 6 * HOUR);
        trial_hold(&trial, 1.1 * trial.saw_seconds);
        trial.worst = ALERT_NONE;
        trial_hold(&trial, DAY);
        ck_assert_int_eq(trial.worst, ALERT_NONE);
    }
}

TEST(a_suspend_is_not_growth_whatever_changed_meanwhile)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();

        trial_hold(&trial, random_scale(MINUTE, DAY));
        trial.level *= random_uniform(0.5, 2.9);
        trial_sample(&trial, random_scale(HOUR, 1e12));
        trial_hold(&trial, DAY);
        ck_assert(!trial.grew);
    }
}

TEST(a_suspend_in_a_leak_does_not_raise_its_rate)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double rate = trial.level / DAY;

        trial.limit *= 2;
        trial_curve(&trial, random_scale(3 * HOUR, 12 * HOUR), rate, 0);
        trial_sample(&trial, random_scale(HOUR, 2 * DAY));
        for (int step = 0; step < 72; step++) {
            trial_curve(&trial, 10 * MINUTE, rate, 0);
            assert_that(!(trial.outlook.growth_bytes_per_second >= 2 * rate), "step %d", step);
        }
        ck_assert_int_eq(trial.worst, ALERT_NONE);
        ck_assert_int_eq(trial.outlook.trend, TREND_GROWING);
    }
}

TEST(growth_during_a_declared_warm_up_is_forgotten_but_the_ceiling_sees_it)
{
    Trial trial = { .period = 1, .limit = 1000 * MIB, .warming_up = true };

    trial_ramp(&trial, 2 * HOUR, 900 * MIB);
    ck_assert_int_eq(trial.outlook.trend, TREND_LEARNING);
    trial.warming_up = false;
    trial.level = 500 * MIB;
    trial_hold(&trial, HOUR);
    ck_assert(!trial.grew);
    ck_assert_double_gt(trial.outlook.ceiling_bytes, 900 * MIB);
}
