#include "harness.h"

#include "stats/trough.h"

TEST(before_the_first_collection_the_estimate_is_what_is_used)
{
    Trough trough = { 0 };

    trough_sample(&trough, &(TroughInput){ 1, 0, 10, 0 });
    ck_assert_double_eq(trough_sample(&trough, &(TroughInput){ 2, 0, 30, 0 }), 30);
    ck_assert_double_eq(trough_sample(&trough, &(TroughInput){ 3, 1, 50, 20 }), 20);
}

TEST(only_a_collection_raises_the_estimate)
{
    Trough trough = { 0 };

    trough_sample(&trough, &(TroughInput){ 1, 1, 50, 20 });
    ck_assert_double_eq(trough_sample(&trough, &(TroughInput){ 60, 1, 90, 70 }), 20);
    ck_assert_double_eq(trough_sample(&trough, &(TroughInput){ 61, 2, 90, 70 }), 70);
}

TEST(readings_at_random_moments_of_a_churning_heap_stay_near_its_floor)
{
    Trough trough = { 0 };
    double excess = 0;

    for (int second = 1; second <= 1000; second++) {
        double live = 100 + second / 10.0;
        double estimate =
            trough_sample(&trough, &(TroughInput){ second, 3 * second, live + random_uniform(0, 100), NAN });

        assert_that(estimate >= live - 1, "%g at %d", estimate, second);
        excess += (estimate - live) / 1000;
    }
    ck_assert_double_lt(excess, 15);
}
