#include "harness.h"

#include <limits.h>

#include "base/units.h"
#include "stats/sizing.h"

#define GRANULE (128 * KIB)
#define ROUNDS 5000

/* Samples a tenth of a second apart of memory that changes at `rate`, counted in whole `step`s. */
static Level observe(double seconds, double bytes, double rate, double step)
{
    Level level = { .granule_bytes = GRANULE };

    for (int i = 0; i < SIZING_WINDOW; i++)
        level_sample(&level, seconds + i * 0.1, ceil((bytes + rate * (seconds + i * 0.1)) / step) * step);
    return level;
}

static Sizing compare_still(double before_bytes, double after_bytes, int count)
{
    Level before = observe(0, before_bytes, 0, 1), after = observe(1, after_bytes, 0, 1);

    return sizing_compare(&before, &after, count);
}

TEST(a_level_settles_only_once_a_whole_window_agrees)
{
    Level level = { .granule_bytes = GRANULE };

    level_sample(&level, 0, 9 * MIB);
    for (int i = 1; i <= SIZING_WINDOW; i++) {
        ck_assert(!level_is_settled(&level));
        level_sample(&level, i, i % 2 * GRANULE);
    }
    ck_assert(level_is_settled(&level));
}

TEST(the_true_size_is_within_the_error_whatever_the_step_of_the_readings)
{
    int measured = 0;

    for (int round = 0; round < ROUNDS; round++) {
        double size = 8 * (double)random_range(1, 64), base = random_uniform(MIB, GIB);
        double step = exp2((double)random_range(3, 21));
        int count = (int)exp2(random_uniform(0, 24));
        Level before = observe(0, base, 0, step), after = observe(1, base + size * count, 0, step);
        Sizing sizing = sizing_compare(&before, &after, count);

        assert_that(sizing.verdict != SIZING_FELL, "%d of %g fell", count, size);
        if (sizing.verdict != SIZING_MEASURED)
            continue;
        measured++;
        assert_that(fabs(sizing.bytes_per_object - size) <= sizing.error_bytes, "%g is not %g +- %g", size,
                    sizing.bytes_per_object, sizing.error_bytes);
        assert_that(sizing.error_bytes >= 4 || sizing_round(sizing.bytes_per_object, 8) == size,
                    "%g does not round to %g", sizing.bytes_per_object, size);
    }
    ck_assert_int_gt(measured, ROUNDS / 4);
}

TEST(memory_that_drifts_by_itself_is_neither_objects_nor_a_fall)
{
    for (int round = 0; round < ROUNDS; round++) {
        double rate = random_uniform(-MIB, MIB);
        Level before = observe(0, GIB, rate, 1), after = observe(random_uniform(1, 600), GIB, rate, 1);

        assert_that(sizing_compare(&before, &after, 1000).verdict == SIZING_LOST_IN_NOISE, "at %g a second",
                    rate);
    }
}

TEST(a_passing_spike_widens_the_error_and_leaves_the_size)
{
    for (int round = 0; round < ROUNDS; round++) {
        Level before = observe(0, 1e6 + 1, 0, 1), after = observe(1, 33e6 + 1, 0, 1);
        double spike = random_uniform(1, 4 * MIB);

        (round % 2 ? &before : &after)->bytes[random_range(0, SIZING_WINDOW - 1)] += spike;
        Sizing sizing = sizing_compare(&before, &after, 1000000);
        assert_that(sizing.bytes_per_object == 32 && fabs(sizing.noise_bytes - GRANULE - spike) < 1,
                    "%g with noise of %g", sizing.bytes_per_object, sizing.noise_bytes);
    }
}

TEST(only_a_fall_beyond_the_noise_is_a_fall_and_neither_gives_a_size)
{
    Sizing slight = compare_still(1e8 + 1, 1e8 - GRANULE / 2, 10), deep = compare_still(1e8 + 1, 9e7, 10);

    ck_assert_int_eq(slight.verdict, SIZING_LOST_IN_NOISE);
    ck_assert_int_eq(deep.verdict, SIZING_FELL);
    ck_assert(isnan(slight.bytes_per_object) && isnan(deep.bytes_per_object));
}

TEST(the_larger_count_is_larger_and_enough_if_the_objects_showed_at_all)
{
    for (int round = 0; round < ROUNDS; round++) {
        int count = (int)random_range(1, 1000000);
        double difference = random_uniform(0, 3.9 * GRANULE);
        Sizing sizing = compare_still(1e8 + 1, 1e8 + 1 + difference, count);
        int larger = sizing_larger_count(&sizing, count);

        assert_that(sizing.verdict == SIZING_LOST_IN_NOISE && larger > count, "%d after %d", larger, count);
        sizing = compare_still(1e8 + 1, 1e8 + 1 + difference / count * larger, larger);
        assert_that(difference < GRANULE / 10 || sizing.verdict == SIZING_MEASURED, "%d is too few", larger);
    }
}

TEST(counts_and_rounded_sizes_stay_in_range)
{
    Sizing nothing = compare_still(1e8, 1e8, INT_MAX);

    ck_assert_int_eq(sizing_larger_count(&nothing, INT_MAX), INT_MAX);
    ck_assert_int_eq(sizing_smaller_count(INT_MAX), 1610612735);
    ck_assert_int_eq(sizing_smaller_count(1000), 750);
    ck_assert_int_eq(sizing_smaller_count(1), 1);
    ck_assert_double_eq(sizing_round(0.5, 8), 8);
    ck_assert_double_eq(sizing_round(39.9, 16), 32);
}
