#include "harness.h"

#include "model/lifecycle.h"
#include "why/rise.h"

/* Samples the host once a second: 100 MiB, this much more each second, and noise. */
static Rise rise_after(int seconds, double bytes_per_second, double noise_bytes, int step_second)
{
    Settings settings = { .interval_seconds = 1, .averages = ESTIMATOR_DEFAULTS };
    Model *model = model_new(&settings);
    Subject *subject = (Subject *)model->host;

    for (int i = 0; i < seconds; i++) {
        model->time = 1000 + i;
        subject_sample(model, subject,
                       100 * MIB + i * bytes_per_second + random_uniform(0, noise_bytes) +
                           (i >= step_second) * 50 * MIB);
    }
    Rise rise = subject_rise(model, subject);
    model_free(model);
    return rise;
}

TEST(a_steady_rise_is_seen_within_seconds_and_at_its_rate)
{
    for (int i = 0; i < 100; i++) {
        double rate = random_uniform(0.1, 50) * MIB;
        double found = rise_after((int)random_range(12, 100), rate, rate / 2, INT32_MAX).bytes_per_second;

        assert_that(fabs(found / rate - 1) < 0.2, "%g for %g", found, rate);
    }
}

TEST(one_step_is_no_rise)
{
    for (int second = 1; second < 60; second++)
        assert_that(rise_after(60, 0, 0, second).bytes_per_second == 0, "a step at %d s", second);
}

TEST(noise_is_seldom_a_rise)
{
    int rises = 0;

    for (int i = 0; i < 400; i++)
        rises += rise_after((int)random_range(12, 100), 0, 10 * MIB, INT32_MAX).bytes_per_second > 0;
    ck_assert_int_lt(rises, 8);
}
