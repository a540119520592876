#include "collect/schedule.h"
#include "config/parse.h"

TEST(an_idle_subject_backs_off_to_the_maximum_and_no_further)
{
    for (int round = 0; round < 500; round++) {
        unsigned max_stride = random_range(1, 60), phase = random_range(0, 4000000), stride = 1;
        uint64_t last = 0, gap = 0;

        for (uint64_t poll = 1; poll < 500; poll++) {
            if (!schedule_is_due(poll, phase, stride))
                continue;
            gap = poll - last;
            last = poll;
            assert_that(gap <= max_stride, "a gap of %d with a maximum of %u", (int)gap, max_stride);
            stride = schedule_next_stride(stride, max_stride, false);
        }
        assert_that(gap == max_stride && schedule_next_stride(stride, max_stride, true) == 1, "no back-off");
    }
}

TEST(refreshes_are_quick_for_the_young_and_bounded_for_all)
{
    CLEANUP(settings_freep) Settings *settings = good_settings("");

    ck_assert(schedule_refresh_delay(settings, 100000, 0.5, 0) <= 2);
    ck_assert(schedule_refresh_delay(settings, 100, 1e6, 0) == 5);
    ck_assert(schedule_refresh_delay(settings, 100000, 1e6, 0) == 120);
}
