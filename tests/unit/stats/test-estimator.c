#include "harness.h"

#include "stats/estimator.h"

static Estimate sample(Estimator *estimator, double time, double bytes)
{
    estimator_sample(estimator, &ESTIMATOR_DEFAULTS,
                     &(Sample){ .time = time, .bytes = bytes, .headroom_bytes = NAN });
    return estimator_read(estimator, &ESTIMATOR_DEFAULTS);
}

TEST(nothing_is_known_before_the_first_sample)
{
    Estimate estimate = estimator_read(&(Estimator){ 0 }, &ESTIMATOR_DEFAULTS);

    ck_assert_double_nan(estimate.average_bytes);
    ck_assert_double_nan(estimate.padded_bytes);
    ck_assert_double_nan(estimate.peak_bytes);
    ck_assert_double_nan(estimate.recent_peak_bytes);
    ck_assert_double_nan(estimate.observed_seconds);
}

TEST(one_sample_gives_a_level_but_no_demand)
{
    Estimate estimate = sample(&(Estimator){ 0 }, 500, 100);

    ck_assert_double_eq(estimate.padded_bytes, 100);
    ck_assert_double_eq(estimate.recent_peak_bytes, 100);
    ck_assert_double_eq(estimate.observed_seconds, 0);
    ck_assert_double_nan(estimate.demand_bytes_per_second);
    ck_assert_double_nan(estimate.desired_bytes);
}

TEST(the_settings_give_the_weight_and_the_padding)
{
    EstimatorSettings settings = { .weight_percent = 75, .padding = 2, .horizon_seconds = 3600 };
    Estimator estimator = { 0 };

    estimator_sample(&estimator, &settings, &(Sample){ .time = 0, .bytes = 100, .headroom_bytes = NAN });
    estimator_sample(&estimator, &settings, &(Sample){ .time = 1, .bytes = 200, .headroom_bytes = NAN });
    Estimate estimate = estimator_read(&estimator, &settings);
    ck_assert_double_eq(estimate.average_bytes, 175);
    ck_assert_double_eq(estimate.deviation_bytes, 18.75);
    ck_assert_double_eq(estimate.padded_bytes, 212.5);
}

/* Rates of 100 and 200 pad to 225; periods of 1 and 2 pad to 2.25. */
TEST(desired_is_the_padded_rate_times_the_padded_period)
{
    Estimator estimator = { 0 };

    sample(&estimator, 10, 1000);
    sample(&estimator, 11, 1100);
    Estimate estimate = sample(&estimator, 13, 1500);
    ck_assert_double_eq(estimate.demand_bytes_per_second, 225);
    ck_assert_double_eq(estimate.desired_bytes, 225 * 2.25);
    ck_assert_double_eq(estimate.observed_seconds, 3);
}

TEST(demand_is_the_slope_of_a_ramp_however_it_is_sampled)
{
    for (int trial = 0; trial < 100; trial++) {
        double rate = pow(10, random_uniform(0, 9)), time = random_uniform(0, 1e6);
        Estimator estimator = { 0 };
        Estimate estimate;

        for (int i = 0; i < 50; i++) {
            time += pow(10, random_uniform(-3, 1));
            estimate = sample(&estimator, time, rate * time);
        }
        ck_assert_double_eq_tol(estimate.demand_bytes_per_second / rate, 1, 1e-6);
    }
}

TEST(a_fall_is_no_demand)
{
    Estimator estimator = { 0 };

    sample(&estimator, 0, 1000);
    Estimate estimate = sample(&estimator, 1, 10);
    ck_assert_double_eq(estimate.demand_bytes_per_second, 0);
    ck_assert_double_eq(estimate.desired_bytes, 0);
}

TEST(a_sample_within_the_threshold_gives_no_rate_and_its_rise_counts_later)
{
    Estimator estimator = { 0 };

    sample(&estimator, 0, 0);
    Estimate estimate = sample(&estimator, ESTIMATOR_DEFAULTS.threshold_seconds, 100);
    ck_assert_double_nan(estimate.demand_bytes_per_second);
    ck_assert_double_eq(estimate.peak_bytes, 100);
    ck_assert_double_eq(sample(&estimator, 1, 100).demand_bytes_per_second, 100);
    ck_assert_double_eq(sample(&estimator, 1.001, 1e9).demand_bytes_per_second, 100);
}

TEST(a_time_in_the_past_counts_as_the_present_even_with_no_threshold)
{
    EstimatorSettings settings = {
        .weight_percent = 25, .padding = 3, .threshold_seconds = 0, .horizon_seconds = 3600
    };
    Estimator estimator = { 0 };

    estimator_sample(&estimator, &settings, &(Sample){ .time = 100, .bytes = 0, .headroom_bytes = NAN });
    estimator_sample(&estimator, &settings, &(Sample){ .time = 101, .bytes = 10, .headroom_bytes = NAN });
    estimator_sample(&estimator, &settings, &(Sample){ .time = 50, .bytes = 500, .headroom_bytes = NAN });
    Estimate estimate = estimator_read(&estimator, &settings);
    ck_assert_double_eq(estimate.observed_seconds, 1);
    ck_assert_double_eq(estimate.demand_bytes_per_second, 10);
    ck_assert_double_eq(estimate.recent_peak_bytes, 500);
}

TEST(a_long_gap_clears_the_recent_peak_and_keeps_the_peak)
{
    Estimator estimator = { 0 };

    sample(&estimator, 0, 1000);
    Estimate estimate = sample(&estimator, 1e12, 10);
    ck_assert_double_eq(estimate.recent_peak_bytes, 10);
    ck_assert_double_eq(estimate.peak_bytes, 1000);
}

static double largest_since(const double *times, const double *values, int last, double since)
{
    double largest = 0;

    for (int i = last; i >= 0 && times[i] >= since; i--)
        largest = fmax(largest, values[i]);
    return largest;
}

TEST(the_recent_peak_covers_at_least_120_seconds_and_at_most_140)
{
    static double times[5000], values[5000];
    double time = random_uniform(0, 1e6);
    Estimator estimator = { 0 };

    for (int i = 0; i < (int)ARRAY_SIZE(times); i++) {
        time += pow(10, random_uniform(-2, 2.3));
        times[i] = time;
        values[i] = random_uniform(0, 1e9);
        double peak = sample(&estimator, time, values[i]).recent_peak_bytes;
        assert_that(peak >= largest_since(times, values, i, time - 120), "sample %d forgot too soon", i);
        assert_that(peak <= largest_since(times, values, i, time - 140), "sample %d kept too long", i);
    }
}

TEST(estimates_are_finite_and_ordered_for_any_series)
{
    Estimator estimator = { 0 };
    double time = 1;

    sample(&estimator, 0, 0);
    for (int i = 0; i < 20000; i++) {
        double bytes = random_range(0, 3) ? round(pow(2, random_uniform(0, 60))) : 0;
        Estimate estimate = sample(&estimator, time, bytes);

        assert_that(bytes <= estimate.recent_peak_bytes &&
                        estimate.recent_peak_bytes <= estimate.peak_bytes && estimate.average_bytes >= 0 &&
                        estimate.average_bytes <= estimate.padded_bytes && estimate.desired_bytes >= 0 &&
                        isfinite(estimate.desired_bytes),
                    "sample %d", i);
        time += random_range(0, 3) ? pow(10, random_uniform(-4, 4)) : 0;
    }
}
