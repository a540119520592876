#include "harness.h"

#include "stats/average.h"

/* Worked out from the formulas, for a weight of 25 and a padding of 3. */
TEST(averages_match_the_check_values)
{
    static const struct {
        double sample, average, deviation, padded;
    } steps[] = {
        { 100, 100, 0, 100 },
        { 200, 150, 25, 225 },
        { 150, 150, 16.75, 200.25 },
        { 0, 112.5, 40.688, 234.563 },
        { 0, 84.375, 51.609, 239.203 },
        { 400, 163.281, 97.887, 456.941 },
        { 120, 152.461, 81.530, 397.052 },
        { 130, 146.846, 65.359, 342.923 },
        { 125, 141.384, 53.115, 300.731 },
        { 1000, 356.038, 200.827, 958.519 },
        { 110, 294.529, 196.752, 884.786 },
        { 100, 245.897, 184.038, 798.012 },
    };
    PaddedAverage average = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        padded_average_sample(&average, steps[i].sample, 25);
        ck_assert_double_eq_tol(average.average, steps[i].average, 0.0006);
        ck_assert_double_eq_tol(average.deviation, steps[i].deviation, 0.0006);
        ck_assert_double_eq_tol(padded_average_value(&average, 3), steps[i].padded, 0.0006);
    }
}

TEST(the_average_stays_between_the_smallest_and_largest_sample)
{
    for (unsigned weight = 1; weight <= 100; weight++) {
        PaddedAverage average = { 0 };
        double smallest = INFINITY, largest = 0;

        for (int i = 0; i < 300; i++) {
            double sample = floor(random_uniform(0, 1e12));
            smallest = fmin(smallest, sample);
            largest = fmax(largest, sample);
            padded_average_sample(&average, sample, weight);
            assert_that(average.average >= smallest - 1 && average.average <= largest + 1 &&
                            average.deviation >= 0 && average.deviation <= largest - smallest,
                        "weight %u, sample %d", weight, i);
        }
    }
}

TEST(the_padded_value_covers_nearly_all_of_a_noisy_level)
{
    double level = random_uniform(1e6, 1e10), noise = level / 20;
    PaddedAverage average = { 0 };
    int covered = 0;

    for (int i = 0; i < 10000; i++) {
        double sample = random_normal(level, noise);
        covered += sample <= padded_average_value(&average, 3);
        padded_average_sample(&average, sample, 25);
    }
    ck_assert_int_gt(covered, 9000);
    ck_assert_double_eq_tol(average.average, level, 2 * noise);
}

TEST(the_count_saturates_and_the_weight_holds)
{
    PaddedAverage average = { 0 };

    for (int i = 0; i < 100000; i++)
        padded_average_sample(&average, 100, 1);
    ck_assert_uint_eq(average.samples, 100);
    padded_average_sample(&average, 200, 1);
    ck_assert_double_eq_tol(average.average, 101, 1e-9);
}

TEST(decay_ends_at_zero_and_never_in_subnormal_numbers)
{
    PaddedAverage average = { 0 };

    padded_average_sample(&average, 1e12, 25);
    for (int i = 0; i < 1000; i++)
        padded_average_sample(&average, 0, 25);
    ck_assert_double_eq(average.average, 0);
    ck_assert_double_eq(average.deviation, 0);
}
