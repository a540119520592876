#include "harness.h"

#include "stats/climb.h"

#define SAMPLE_BYTES 524288.0

/* One site of one process, polled every second. */
typedef struct Followed {
    ClimbClock clock;
    ClimbMarks marks;
    double time;
    ClimbSite site;
} Followed;

static void poll_site(Followed *followed, double born_bytes, double dead_bytes)
{
    followed->site.live_bytes += born_bytes - dead_bytes;
    followed->site.dead_bytes += dead_bytes;
    followed->site.sample_bytes = SAMPLE_BYTES;
    followed->time++;
    climb_mark(&followed->marks, climb_clock_advance(&followed->clock, followed->time),
               followed->site.live_bytes);
}

static double rate_of(const Followed *sites, size_t count)
{
    ClimbEvidence evidence = { 0 };

    for (const Followed *each = sites; each < sites + count; each++)
        climb_add_site(&evidence, &each->clock, &each->marks, each->time, each->site);
    return climb_rate(&evidence);
}

/* What a sampler sees of this many bytes. */
static double sampled(double bytes)
{
    double seen = 0;

    while ((bytes += SAMPLE_BYTES * log(1 - random_uniform(0, 1))) > 0)
        seen += SAMPLE_BYTES;
    return seen;
}

TEST(a_straight_climb_is_found_after_twelve_seconds_with_its_rate)
{
    for (int round = 0; round < 50; round++) {
        double rate = exp(random_uniform(5, 20));
        Followed followed = { .time = random_uniform(0, 1e7) };

        for (int second = 0; second < 1000; second++) {
            poll_site(&followed, rate, 0);
            double found = rate_of(&followed, 1);
            assert_that(second < 12 ? found == 0 : fabs(found / rate - 1) < 0.01, "%g for %g at %d s", found,
                        rate, second);
        }
    }
}

TEST(a_climb_that_begins_late_has_its_rate_at_every_scale)
{
    for (int round = 0; round < 50; round++) {
        int64_t onset = random_range(1, 7000);
        Followed followed = { 0 };

        for (int second = 0; second < onset + 7000; second++) {
            poll_site(&followed, second < onset ? 0 : 1e6, 0);
            double found = rate_of(&followed, 1);
            assert_that(found == 0 ? second < onset + 16 : fabs(found / 1e6 - 1) < 0.1,
                        "%g at %d s after an onset at %d s", found, second - (int)onset, (int)onset);
        }
    }
}

TEST(one_step_is_never_a_climb)
{
    for (int round = 0; round < 50; round++) {
        int64_t step_second = random_range(0, 1000);
        Followed followed = { 0 };

        for (int second = 0; second < 8000; second++) {
            poll_site(&followed, second == 0 || second == step_second ? random_uniform(1, 1e10) : 0, 0);
            assert_that(rate_of(&followed, 1) == 0, "at %d s, after a step at %d s", second,
                        (int)step_second);
        }
    }
}

TEST(a_step_within_a_slow_climb_does_not_pass_for_its_rate)
{
    Followed followed = { 0 };

    for (int second = 0; second < 1000; second++) {
        poll_site(&followed, second == 500 ? 1e8 : 1000, 0);
        assert_that(rate_of(&followed, 1) < 2010, "%g at %d s", rate_of(&followed, 1), second);
    }
    ck_assert_double_gt(rate_of(&followed, 1), 990);
}

TEST(a_long_step_within_a_slow_climb_is_forgotten_wherever_the_marks_fall)
{
    for (int start = 1000; start < 1300; start += 3) {
        Followed followed = { 0 };

        for (int second = 0; second < start + 1000; second++) {
            poll_site(&followed, second >= start && second < start + 10 ? 1e7 : 1000, 0);
            assert_that(rate_of(&followed, 1) < 2010, "%g at %d s, after a step at %d s",
                        rate_of(&followed, 1), second, start);
        }
    }
}

TEST(a_cache_that_has_filled_stops_climbing)
{
    Followed followed = { 0 };

    for (int second = 0; second < 20; second++)
        poll_site(&followed, 1e7, 0);
    ck_assert_double_gt(rate_of(&followed, 1), 0);
    for (int second = 0; second < 8000; second++) {
        poll_site(&followed, 0, 0);
        assert_that(second < 8 || rate_of(&followed, 1) == 0, "%d s after it was full", second);
    }
}

TEST(steady_sites_whose_samples_turn_over_seldom_climb_by_chance)
{
    int verdicts = 0, wrong = 0;

    for (int round = 0; round < 100; round++) {
        double bytes = SAMPLE_BYTES * exp(random_uniform(0, 4.5)), share = exp(random_uniform(-5, 0));
        Followed followed = { 0 };

        poll_site(&followed, sampled(bytes), 0);
        for (int second = 0; second < 1000; second++, verdicts++) {
            double dead_bytes = 0;

            for (long i = lround(followed.site.live_bytes / SAMPLE_BYTES); i > 0; i--)
                dead_bytes += random_uniform(0, 1) < share ? SAMPLE_BYTES : 0;
            poll_site(&followed, sampled(bytes * share), dead_bytes);
            wrong += rate_of(&followed, 1) > 0;
        }
    }
    ck_assert_int_lt(wrong, verdicts / 200);
}

TEST(a_sampled_leak_of_a_mebibyte_a_minute_is_found_within_hours)
{
    for (int round = 0; round < 20; round++) {
        Followed followed = { 0 };

        for (int second = 0; second < 7200; second++)
            poll_site(&followed, sampled(0x1p20 / 60), 0);
        ck_assert_double_eq_tol(rate_of(&followed, 1) / (0x1p20 / 60), 1, 0.3);
    }
}

TEST(a_leak_too_thin_for_nearly_every_worker_shows_in_their_sum)
{
    Followed workers[200] = { 0 };
    size_t count = ARRAY_SIZE(workers), alone = 0;

    for (Followed *worker = workers; worker < workers + count; worker++) {
        for (int64_t second = random_range(13, 30); second > 0; second--)
            poll_site(worker, sampled(32768), 0);
        alone += rate_of(worker, 1) > 0;
    }
    ck_assert_uint_lt(alone, count / 10);
    ck_assert_double_eq_tol(rate_of(workers, count) / ((double)count * 32768), 1, 0.3);
}

TEST(a_site_with_a_flat_past_must_rise_in_every_stretch_too)
{
    Followed followed = { 0 };

    for (int second = 0; second < 1000; second++)
        poll_site(&followed, 0, 0);
    climb_mark_flat(&followed.marks, followed.site.live_bytes = 1e6);
    for (int second = 0; second < 16; second++) {
        poll_site(&followed, 1e6, 0);
        assert_that(second >= 8 || rate_of(&followed, 1) == 0, "at %d s", second);
    }
    ck_assert_double_eq_tol(rate_of(&followed, 1), 1e6, 1e3);
}

TEST(a_rise_that_collections_have_taken_back_before_is_no_climb)
{
    Followed followed = { 0 };

    for (int second = 0; second < 20; second++)
        poll_site(&followed, 4 * SAMPLE_BYTES, 0);
    ck_assert_double_gt(rate_of(&followed, 1), 0);
    followed.site.fall_bytes = followed.site.live_bytes;
    ck_assert_double_eq(rate_of(&followed, 1), 0);
}
