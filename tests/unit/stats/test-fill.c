#include "harness.h"

#include "stats/fill.h"

#define LIMIT 1000.0

static Outlook sample(Fill *fill, double time, double proven)
{
    FillInput input = { time, proven, proven, LIMIT };
    Outlook outlook = { .trend = TREND_STEADY };

    fill_sample(fill, &input);
    fill_revise(fill, &input, &outlook);
    return outlook;
}

TEST(a_leak_that_is_proven_in_uneven_steps_is_critical_well_before_the_limit)
{
    for (int round = 0; round < 100; round++) {
        double rate = random_uniform(0.1, 3), proven = 100;
        Outlook outlook = { 0 };
        Fill fill = { 0 };

        for (int second = 0; outlook.alert == ALERT_NONE; second++) {
            double live = 100 + rate * second;

            if (random_uniform(0, 15) < rate)
                proven = live + random_uniform(0, 50);
            outlook = sample(&fill, second, proven);
            assert_that(live < 0.95 * LIMIT, "round %d", round);
        }
        assert_that(proven > 0.65 * LIMIT && fabs(log(outlook.growth_bytes_per_second / rate)) < 1,
                    "round %d", round);
    }
}

TEST(a_jump_to_a_full_heap_is_no_filling)
{
    Fill fill = { 0 };

    for (int second = 0; second < 1000; second++)
        assert_that(sample(&fill, second, second < 500 ? 200 : 800 + random_uniform(0, 150)).alert ==
                        ALERT_NONE,
                    "at %d", second);
}

TEST(the_verdict_ends_with_the_steps_or_with_a_fall_but_holds_at_the_brink)
{
    const struct {
        double top, then;
        Alert alert;
    } cases[] = { { 800, 800, ALERT_NONE }, { 950, 950, ALERT_CRITICAL }, { 950, 500, ALERT_NONE } };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Outlook outlook = { 0 };
        Fill fill = { 0 };
        int second = 0;

        for (; second < cases[i].top; second++)
            outlook = sample(&fill, second, second);
        ck_assert_int_eq(outlook.alert, ALERT_CRITICAL);
        for (; second < 1200; second++)
            outlook = sample(&fill, second, cases[i].then);
        ck_assert_int_eq(outlook.alert, cases[i].alert);
        ck_assert(outlook.growth_bytes_per_second == 0 && !(outlook.time_to_limit_seconds > 0));
    }
}
