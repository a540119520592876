#include <math.h>

#include "base/units.h"
#include "harness.h"
#include "model/history.h"

static void append(History *history, double time, double bytes)
{
    history_append(history, time, (HistoryPoint){ .consumption_bytes = (float)bytes });
}

static double largest(const History *history)
{
    double bytes = 0;

    for (uint32_t i = 0; i < history->count; i++)
        bytes = fmax(bytes, history->points[i].consumption_bytes);
    return bytes;
}

TEST(thinning_keeps_the_order_the_newest_point_and_the_spike)
{
    for (int round = 0; round < 50; round++) {
        CLEANUP(freep) History *history = history_new(round % 2 ? HISTORY_SHORT : HISTORY_LONG);
        double time = random_uniform(-1e6, 1e6), peak = 0;

        for (int64_t left = random_range(1, 2000); left > 0; left--) {
            double bytes = (double)random_range(0, 1000000);
            time += random_range(0, 3) ? random_uniform(0, 60) : 0;
            peak = fmax(peak, bytes);
            append(history, time, bytes);
        }
        if (round % 3 == 0)
            ck_assert_int_eq(history_resize(&history, round % 2 ? HISTORY_LONG : HISTORY_SHORT), 0);

        ck_assert(history->count <= history->capacity && largest(history) == peak);
        ck_assert_double_eq_tol(history_time(history, history->count - 1), time, 0.002);
        for (uint32_t i = 1; i < history->count; i++)
            assert_that(history_time(history, i - 1) <= history_time(history, i), "out of order at %u", i);
    }
}

TEST(gaps_stay_in_proportion_to_age)
{
    CLEANUP(freep) History *history = history_new(HISTORY_LONG);

    for (int time = 0; time <= DAY_SECONDS; time++)
        append(history, time, 1);
    ck_assert(history_time(history, 0) == 0);
    for (uint32_t i = 1; i < history->count; i++) {
        double gap = history_time(history, i) - history_time(history, i - 1);
        double age = DAY_SECONDS - history_time(history, i);
        assert_that(gap <= 2 + age / 10, "a gap of %g s at an age of %g s", gap, age);
    }
}

TEST(a_year_of_samples_and_a_long_gap_leave_only_the_last_week)
{
    CLEANUP(freep) History *history = history_new(HISTORY_SHORT);

    for (int hour = 0; hour <= 365 * 24; hour++)
        append(history, hour * HOUR_SECONDS, 1);
    ck_assert(history_time(history, history->count - 1) == 365 * DAY_SECONDS);
    ck_assert(history_time(history, 0) >= 358 * DAY_SECONDS && history_time(history, 0) < 362 * DAY_SECONDS);

    append(history, 500 * DAY_SECONDS, 2);
    ck_assert(history->count == 1 && history_time(history, 0) == 500 * DAY_SECONDS);
}

TEST(resampling_a_thinned_ramp_gives_even_steps_over_the_last_hour)
{
    CLEANUP(freep) History *history = history_new(HISTORY_SHORT);
    double figures[61];

    ck_assert_uint_eq(history_resample(history, HOUR_SECONDS, figures, 61), 0);
    for (int time = 0; time <= 7200; time++)
        append(history, time, (float)time);
    ck_assert_uint_eq(history_resample(history, HOUR_SECONDS, figures, 25), 25);
    for (int i = 0; i < 25; i++)
        assert_that(fabs(figures[i] - (3600 + i * 150)) < 1, "figure %d is %g", i, figures[i]);
}

TEST(resampling_hides_no_spike)
{
    for (int spike = 1; spike < 100; spike++) {
        CLEANUP(freep) History *history = history_new(HISTORY_LONG);
        double figures[8], largest = 0;

        for (int time = 0; time < 100; time++)
            append(history, time, time == spike ? 50 : 1);
        for (size_t i = history_resample(history, HOUR_SECONDS, figures, 8); i > 0; i--)
            largest = fmax(largest, figures[i - 1]);
        assert_that(largest == 50, "the spike at %d shows as %g", spike, largest);
    }
}
