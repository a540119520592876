#include "base/units.h"
#include "harness.h"
#include "stats/advice.h"
#include "stats/precedent.h"

static Advice advice_for(int days, double bytes, double daily_rise, double *ret_peak)
{
    Usage usage = { 0 };

    for (int hour = 24 * days; hour > 0; hour--)
        usage_add(&usage, hour * HOUR_SECONDS, (hour - 1) * HOUR_SECONDS,
                  bytes * random_uniform(0.9, 1) * (hour % 24 == 3 ? 2 : 1) *
                      (1 + daily_rise * (days - hour / 24.0)));
    *ret_peak = usage.peak_bytes;
    return advice_from(&usage);
}

TEST(the_limit_covers_the_nightly_peak_and_the_request_the_usual_size)
{
    for (int trial = 0; trial < 100; trial++) {
        int days = (int)random_range(1, ADVICE_DAYS);
        double bytes = random_uniform(50 * MIB, 50 * GIB), peak = 0;
        Advice advice = advice_for(days, bytes, 0, &peak);

        ck_assert_uint_eq(advice.days, days);
        ck_assert(!advice.is_growing);
        ck_assert_double_eq_tol(advice.limit_bytes, 1.15 * peak, MIB);
        ck_assert_double_eq_tol(advice.request_bytes, bytes, 0.05 * bytes);
        ck_assert(days < ADVICE_MIN_DAYS || advice_for(days, bytes, 0.05, &peak).is_growing);
    }
}

TEST(a_run_is_usual_only_while_it_is_like_the_earlier_ones_and_they_would_fit)
{
    Precedent precedent = { 0 };

    ck_assert(!precedent_covers(&precedent, 0, 0, 1000));
    precedent_add(&precedent, 100, 600);
    precedent_add(&precedent, 80, 700);
    ck_assert(precedent_covers(&precedent, 2000, 109, 16));
    ck_assert(!precedent_covers(&precedent, 2000, 111, 1000));
    ck_assert(!precedent_covers(&precedent, 2200, 50, 1000));
    ck_assert(!precedent_covers(&precedent, 100, 50, 55));
    ck_assert(!precedent_covers(&precedent, 100, 50, NAN));
}
