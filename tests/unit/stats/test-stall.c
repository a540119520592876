#include "harness.h"

#include "stats/stall.h"

typedef struct Trial {
    Stall stall;
    double time, some_seconds, full_seconds;
} Trial;

/* Returns the worst alert on the way. Readings come at uneven times. */
static Alert run(Trial *trial, double seconds, double some_share, double full_share)
{
    Alert worst = ALERT_NONE;

    for (double end = trial->time + seconds; trial->time < end;) {
        double gap = random_uniform(0.1, 5);

        trial->time += gap;
        trial->some_seconds += gap * some_share;
        trial->full_seconds += gap * full_share;
        stall_sample(&trial->stall, trial->time, trial->some_seconds, trial->full_seconds);
        worst = MAX(worst, trial->stall.alert);
    }
    return worst;
}

TEST(a_lasting_stall_alerts_within_a_minute_and_ends_within_another)
{
    for (int i = 0; i < 200; i++) {
        Trial trial = { .time = 100 };
        double share = random_uniform(0.5, 1);

        assert_that(run(&trial, 60, share, share) == ALERT_CRITICAL, "no alert at %g", share);
        run(&trial, 60, 0, 0);
        assert_that(trial.stall.alert == ALERT_NONE, "it goes on after %g", share);
    }
}

TEST(slight_or_brief_stalls_never_alert)
{
    Trial trial = { .time = 100 };

    for (int i = 0; i < 200; i++) {
        double share = random_uniform(0, 0.08);

        assert_that(run(&trial, 100, 2 * share, share) == ALERT_NONE, "an alert at %g", share);
        assert_that(run(&trial, 15, 1, 1) == ALERT_NONE, "an alert after 15 s");
    }
}

TEST(a_stall_of_some_threads_counts_half)
{
    ck_assert_int_eq(run(&(Trial){ .time = 100 }, 120, 0.6, 0), ALERT_WARNING);
}

TEST(unknown_or_restarted_counters_end_an_alert)
{
    for (int unknown = 0; unknown < 2; unknown++) {
        Trial trial = { .time = 100 };

        run(&trial, 60, 1, 1);
        stall_sample(&trial.stall, 200, unknown ? NAN : 0, unknown ? NAN : 0);
        ck_assert_int_eq(trial.stall.alert, ALERT_NONE);
    }
}
