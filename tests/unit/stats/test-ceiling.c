#include "harness.h"

#include "stats/ceiling.h"

enum {
    HOUR = 3600,
    DAY = 86400
};

static void hold(Ceiling *ceiling, double bytes, int seconds)
{
    for (int time = 0; time < seconds; time += 60)
        ceiling_sample(ceiling, 60, bytes, HOUR);
}

TEST(the_ceiling_is_never_below_consumption)
{
    Ceiling ceiling = { 0 };

    for (int i = 0; i < 100000; i++) {
        double bytes = random_range(0, 9) ? floor(exp(random_uniform(0, 40))) : 0;

        ceiling_sample(&ceiling, exp(random_uniform(-5, 12)), bytes, random_uniform(60, 7 * DAY));
        assert_that(ceiling_read(&ceiling) >= bytes && isfinite(ceiling_read(&ceiling)), "sample %d", i);
    }
}

TEST(the_ceiling_starts_wide_and_closes_in_on_a_flat_level)
{
    double level = random_uniform(1e6, 1e11);
    Ceiling ceiling = { 0 };

    hold(&ceiling, level, 600);
    ck_assert_double_gt(ceiling_read(&ceiling), 2 * level);
    hold(&ceiling, level, DAY);
    ck_assert_double_eq_tol(ceiling_read(&ceiling), 1.04 * level, 0.01 * level);
}

TEST(the_ceiling_covers_the_next_horizon_of_a_noisy_leak)
{
    double level = random_uniform(1e8, 1e10), rate = level / DAY * random_uniform(0, 5);
    Ceiling ceiling = { 0 };

    for (int hour = 0; hour < 72; hour++) {
        double promised = hour ? ceiling_read(&ceiling) : INFINITY;

        for (int time = hour * HOUR; time < (hour + 1) * HOUR; time += 10) {
            double bytes = random_normal(level, level / 200) + rate * time;

            assert_that(bytes <= promised, "passed in hour %d", hour);
            ceiling_sample(&ceiling, 10, bytes, HOUR);
        }
    }
}

TEST(a_spike_is_remembered_for_days_and_forgotten_in_months)
{
    Ceiling ceiling = { 0 };

    hold(&ceiling, 1e9, DAY);
    ceiling_sample(&ceiling, 1, 3e9, HOUR);
    hold(&ceiling, 1e9, DAY);
    ck_assert_double_gt(ceiling_read(&ceiling), 2.8e9);
    hold(&ceiling, 1e9, 60 * DAY);
    ck_assert_double_lt(ceiling_read(&ceiling), 1.1e9);
}

TEST(a_gap_does_not_narrow_the_ceiling_as_watching_would)
{
    Ceiling ceiling = { 0 };

    hold(&ceiling, 1e9, HOUR);
    ceiling_sample(&ceiling, 30 * DAY, 1e9, HOUR);
    ck_assert_double_gt(ceiling_read(&ceiling), 1.25e9);
}
