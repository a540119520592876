/* What must raise an alert, and when that ends. */
#include "trial.h"

TEST(a_leak_warns_by_halfway_and_turns_critical_with_the_right_rate_and_time)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double base = trial.level, life = random_scale(6 * HOUR, 2 * DAY);

        trial_hold(&trial, random_uniform(1, DAY));
        trial_ramp(&trial, 0.3 * life, 1.6 * base);
        ck_assert_int_eq(trial.outlook.trend, TREND_GROWING);
        ck_assert_int_eq(trial.worst, ALERT_NONE);
        trial_ramp(&trial, 0.2 * life, 2 * base);
        ck_assert_int_eq(trial.outlook.alert, ALERT_WARNING);
        assert_near(trial.outlook.growth_bytes_per_second, 2 * base / life, 0.2);
        assert_near(trial.outlook.time_to_limit_seconds, life / 2, 0.25);
        trial_ramp(&trial, 0.3 * life, 2.6 * base);
        ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
        trial_ramp(&trial, 0.2 * life, 3 * base);
        ck_assert_int_eq(trial.drops, 0);
    }
}

TEST(a_ten_minute_leak_is_critical_150_seconds_ahead_despite_a_restart)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();
        double rate = (trial.limit - trial.level) / 600, before = random_uniform(100, 400);

        trial_curve(&trial, before, rate, 0);
        trial.level += 10 * rate;
        trial_sample(&trial, 10);
        trial_curve(&trial, 440 - before, rate, 0);
        ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
        assert_near(trial.outlook.time_to_limit_seconds, 150, 0.1);

        /* Reclaim holds it just under the limit. */
        trial_curve(&trial, 140, rate, 0);
        trial_hold(&trial, 5 * MINUTE);
        ck_assert_int_eq(trial.drops, 0);
        trial_hold(&trial, 10 * MINUTE);
        ck_assert_int_eq(trial.outlook.alert, ALERT_NONE);
    }
}

TEST(a_five_minute_leak_is_critical_a_minute_ahead)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();

        trial_curve(&trial, 240, (trial.limit - trial.level) / 300, 0);
        ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
    }
}

TEST(a_leak_that_turns_too_uneven_for_a_run_is_critical_before_its_end)
{
    /* A leaking Node.js, in MiB every ten seconds. */
    static const uint8_t recording[] = {
        0,   11,  15,  18,  20,  23,  15,  20,  25,  26,  31,  35,  37,  38,  38,  41,  42,  47,  51,
        53,  54,  55,  56,  58,  59,  59,  59,  44,  45,  50,  54,  55,  56,  59,  61,  65,  71,  72,
        73,  73,  74,  76,  78,  79,  80,  80,  82,  61,  65,  70,  70,  75,  76,  77,  81,  86,  94,
        95,  96,  97,  98,  98,  99,  101, 101, 106, 108, 109, 110, 109, 109, 109, 112, 113, 115, 115,
        116, 117, 118, 119, 119, 121, 122, 124, 125, 126, 126, 127, 128, 106, 105, 112, 113, 118, 122,
        123, 125, 126, 133, 137, 140, 140, 141, 143, 144, 145, 146, 147, 149, 150, 128, 132, 133, 138,
        142, 143, 145, 149, 154, 160, 138, 139, 143, 140, 145, 148, 153, 155, 157, 161, 161, 168, 175,
        176, 178, 179, 179, 181, 181, 184, 186, 187, 188, 189, 190
    };
    Trial trial = { .period = 1, .limit = 193 * MIB, .level = recording[0] * MIB };

    for (size_t i = 1; i < ARRAY_SIZE(recording); i++)
        trial_ramp(&trial, 10, recording[i] * MIB);
    ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
    ck_assert_int_eq(trial.drops, 0);
}

TEST(a_leak_under_a_sawtooth_is_timed_by_its_peaks)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double base = trial.level, life = random_scale(12 * HOUR, 2 * DAY);

        trial.period = random_uniform(1, 10);
        trial.saw = base;
        trial.saw_seconds = random_scale(30, 300);
        trial_ramp(&trial, 0.6 * life, 1.6 * base);
        ck_assert_int_ne(trial.outlook.alert, ALERT_NONE);
        assert_near(trial.outlook.time_to_limit_seconds, 0.4 * life, 0.35);
    }
}

TEST(when_only_the_troughs_rise_they_give_the_time)
{
    Trial trial = { .period = 2, .level = 1000 * MIB, .limit = 3000 * MIB, .saw_seconds = 97 };

    for (int minute = 0; minute < 300; minute++) {
        trial.saw = 2800 * MIB - trial.level;
        trial_curve(&trial, MINUTE, 2000 * MIB / (10 * HOUR), 0);
    }
    assert_near(trial.outlook.time_to_limit_seconds, 5 * HOUR, 0.15);
}

TEST(an_exponential_leak_is_timed_as_one)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double life = random_scale(12 * HOUR, 2 * DAY), gain = 3 / life;

        trial_curve(&trial, 0.8 * life, gain * 2 * trial.level / expm1(3), gain);
        ck_assert_int_ne(trial.outlook.alert, ALERT_NONE);
        assert_near(trial.outlook.time_to_limit_seconds, 0.2 * life, 0.25);
    }
}

TEST(a_leak_in_stairs_keeps_one_alert)
{
    int drops = 0;

    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double base = trial.level, tread_seconds = random_scale(10 * MINUTE, HOUR);

        for (int stair = 0; stair < 50; stair++) {
            trial.level += 2 * base / 50;
            trial_hold(&trial, tread_seconds * random_uniform(0.8, 1.2));
        }
        ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
        drops += trial.drops;
    }
    ck_assert_int_le(drops, RARELY);
}

TEST(a_release_does_not_hide_a_later_leak)
{
    Trial trial = trial_service();
    double base = trial.level;

    trial_hold(&trial, HOUR);
    trial.level = 2.5 * base;
    trial_hold(&trial, 4 * HOUR);
    trial.level = base;
    trial_hold(&trial, HOUR);
    trial_ramp(&trial, 5 * HOUR, 2 * base);
    ck_assert_int_eq(trial.outlook.alert, ALERT_WARNING);
}

TEST(a_kill_ends_the_alert_at_once_and_the_next_life_is_judged_afresh)
{
    Trial trial = trial_newborn();
    double base = trial.level;

    for (int life = 0; life < 3; life++) {
        trial_ramp(&trial, 450, 0.75 * trial.limit);
        ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
        trial_ramp(&trial, 150, trial.limit);
        trial.level = base;
        trial_sample(&trial, 1);
        ck_assert_int_eq(trial.outlook.alert, ALERT_NONE);
        ck_assert_int_eq(trial.outlook.trend, TREND_LEARNING);
    }
}

TEST(an_alert_ends_soon_after_the_growth_and_stays_away)
{
    int late = 0;

    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_service();
        double seconds = random_scale(3 * HOUR, DAY);

        trial_hold(&trial, random_uniform(1, DAY));
        trial_ramp(&trial, seconds, 2.7 * trial.level);
        ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
        trial_hold(&trial, 0.3 * seconds);
        late += trial.outlook.alert != ALERT_NONE;
        trial_hold(&trial, 0.2 * seconds);
        trial.worst = ALERT_NONE;
        trial_hold(&trial, 2 * seconds);
        ck_assert_int_eq(trial.worst, ALERT_NONE);
        ck_assert_int_eq(trial.outlook.trend, TREND_STEADY);
    }
    ck_assert_int_le(late, RARELY);
}

TEST(the_alert_follows_a_changing_limit)
{
    Trial trial = { .period = 1, .level = 100 * MIB, .limit = 10000 * MIB };
    double rate = 100 * MIB / HOUR;

    trial_curve(&trial, HOUR, rate, 0);
    ck_assert_int_eq(trial.worst, ALERT_NONE);

    trial.limit = 230 * MIB;
    trial_curve(&trial, 1, rate, 0);
    ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
    assert_near(trial.outlook.time_to_limit_seconds, 0.3 * HOUR, 0.02);

    trial.limit = 10000 * MIB;
    trial_curve(&trial, 5 * MINUTE, rate, 0);
    ck_assert_int_eq(trial.outlook.alert, ALERT_NONE);
    ck_assert_int_eq(trial.outlook.trend, TREND_GROWING);
}

TEST(without_a_headroom_there_is_a_rate_but_no_alert_and_no_time)
{
    Trial trial = { .period = 1, .level = 100 * MIB, .limit = 210 * MIB };

    trial_ramp(&trial, HOUR, 200 * MIB);
    ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
    trial.limit = NAN;
    trial_sample(&trial, 1);
    ck_assert_int_eq(trial.outlook.alert, ALERT_NONE);
    ck_assert_double_nan(trial.outlook.time_to_limit_seconds);
    assert_near(trial.outlook.growth_bytes_per_second, 100 * MIB / HOUR, 0.02);
}

TEST(a_leak_behind_a_small_cache_is_growing_within_three_minutes)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();
        double rate = random_uniform(0.3, 0.6) * MIB;

        trial_hold(&trial, 1);
        trial.level += 20 * MIB;
        trial_curve(&trial, 3 * MINUTE, rate, 0);
        ck_assert_int_eq(trial.outlook.trend, TREND_GROWING);
        assert_near(trial.outlook.growth_bytes_per_second, rate, 0.1);
    }
}

TEST(a_leak_behind_a_cache_of_any_size_is_never_steady)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();

        trial.limit = 65536 * MIB;
        trial_ramp(&trial, random_scale(1, 60), random_scale(20 * MIB, 4096 * MIB));
        trial_curve(&trial, HOUR, random_uniform(0.3, 0.6) * MIB, 0);
        ck_assert(!trial.was_steady);
        ck_assert_int_eq(trial.outlook.trend, TREND_GROWING);
    }
}

TEST(a_leak_in_stairs_or_under_a_sawtooth_is_not_steady_at_first)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial stairs = { .period = 1, .level = 200 * MIB, .limit = 65536 * MIB }, saw = stairs;
        double seconds = random_uniform(20, 140);

        while (stairs.time < 20 * MINUTE) {
            stairs.level += 0.3 * MIB * seconds;
            trial_hold(&stairs, seconds);
        }
        saw.saw = 50 * MIB;
        saw.saw_seconds = seconds / 2;
        trial_curve(&saw, 20 * MINUTE, 0.3 * MIB, 0);
        assert_that(!stairs.was_steady && !saw.was_steady, "stairs of %g s", seconds);
    }
}

TEST(a_steady_subject_that_starts_to_rise_is_learning_until_it_is_growing)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = { .period = 1, .level = 1024 * MIB, .limit = 65536 * MIB };

        trial_hold(&trial, random_uniform(HOUR, 2 * HOUR));
        ck_assert_int_eq(trial.outlook.trend, TREND_STEADY);
        trial_curve(&trial, 150, 0.2 * MIB, 0);
        ck_assert_int_eq(trial.outlook.trend, TREND_LEARNING);
        trial.was_steady = false;
        trial_curve(&trial, 30 * MINUTE, 0.2 * MIB, 0);
        ck_assert(!trial.was_steady && trial.outlook.trend == TREND_GROWING);
    }
}

TEST(a_leak_that_stops_near_its_limit_keeps_its_alert_but_has_no_rate_and_no_time)
{
    for (int i = 0; i < TRIALS; i++) {
        Trial trial = trial_newborn();
        double seconds = random_scale(5 * MINUTE, 3 * HOUR), rate = (trial.limit - trial.level) / seconds;

        trial_curve(&trial, seconds - 8, rate, 0);
        assert_near(trial.outlook.growth_bytes_per_second, rate, 0.1);
        trial_hold(&trial, 50);
        for (int minute = 0; minute < 8; minute++) {
            ck_assert_int_eq(trial.outlook.alert, ALERT_CRITICAL);
            ck_assert_double_eq(trial.outlook.growth_bytes_per_second, 0);
            ck_assert_double_nan(trial.outlook.time_to_limit_seconds);
            trial_hold(&trial, MINUTE);
        }
    }
}
