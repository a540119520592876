#include "model/headroom.h"
#include "model/host.h"
#include "model/stage.h"

TEST(headroom_is_the_least_room_over_all_ancestors_and_the_host)
{
    for (int round = 0; round < 300; round++) {
        CLEANUP(stage_done) Stage stage = stage_new("");
        double least = (double)random_range(0, 2000);
        char path[32] = "";
        Cgroup *cgroup = NULL;

        host_sample(stage.model, &(Meminfo){ .total_bytes = 2000, .available_bytes = least });
        for (int64_t depth = random_range(1, 6); depth > 0; depth--) {
            double max = random_range(0, 1) ? INFINITY : (double)random_range(500, 2000);
            double pinned = (double)random_range(0, 600);
            memcpy(path + strlen(path), "/a", sizeof "/a");
            cgroup = stage_cgroup(&stage, cgroup, path, max, pinned);
            least = fmin(least, fmax(max - pinned, 0));
        }
        Headroom room = subject_headroom(stage.model, &cgroup->subject);
        assert_that(room.headroom_bytes == least, "%g, not %g", room.headroom_bytes, least);
        assert_that(room.limit_bytes == (room.cgroup ? room.cgroup->limits.max_bytes : 2000),
                    "the wrong limit");
    }
}

TEST(swap_is_room_only_as_far_as_it_may_be_used)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    Cgroup *slice = stage_cgroup(&stage, NULL, "/a", INFINITY, 70),
           *service = stage_cgroup(&stage, slice, "/a/b", 100, 60);

    host_sample(stage.model, &(Meminfo){ 9000, 8000, .swap_total_bytes = 900, .swap_free_bytes = 500 });
    ck_assert(stage_figure(&stage, service, FIELD_HEADROOM) == 540);

    slice->limits.swap_max_bytes = 30;
    slice->usage.swap_bytes = 10;
    ck_assert(stage_figure(&stage, service, FIELD_HEADROOM) == 60 &&
              stage_figure(&stage, service, FIELD_SWAP_HEADROOM) == 20);

    service->limits.combined_max_bytes = 110;
    ck_assert(stage_figure(&stage, service, FIELD_HEADROOM) == 50 &&
              stage_figure(&stage, service, FIELD_LIMIT) == 110);

    service->limits.may_swap = false;
    ck_assert(stage_figure(&stage, service, FIELD_HEADROOM) == 40);
}

TEST(a_limit_that_cannot_be_read_makes_the_headroom_unknown)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    Cgroup *slice = stage_cgroup(&stage, NULL, "/a", NAN, 70),
           *service = stage_cgroup(&stage, slice, "/a/b", 100, 60);

    host_sample(stage.model, &(Meminfo){ .total_bytes = 9000, .available_bytes = 8000 });
    ck_assert(isnan(stage_figure(&stage, service, FIELD_HEADROOM)));
}
