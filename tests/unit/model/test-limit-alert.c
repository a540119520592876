#include "base/log.h"
#include "model/limit-alert.h"
#include "model/stage.h"

typedef struct Scene {
    Stage stage;
    Cgroup *slice, *service;
    Process *leak, *neighbour;
    LimitAlerts limits;
} Scene;

static void scene_done(Scene *scene)
{
    stage_done(&scene->stage);
}

/* Over two hours a process leaks to 90% of its slice's 3 GiB, beside a small one in another service. */
static void play(Scene *scene, const char *settings)
{
    Stage *stage = &scene->stage;

    log_set_level("error");
    *stage = stage_new(settings);
    scene->slice = stage_cgroup(stage, NULL, "/a.slice", 3 * GIB, 0);
    scene->service = stage_cgroup(stage, scene->slice, "/a.slice/b.service", INFINITY, 0);
    scene->leak = stage_start(stage, 1, "leak", 100 * MIB);
    scene->neighbour = stage_start(stage, 2, "small", 5 * MIB);
    process_place(stage->model, scene->leak,
                  stage_cgroup(stage, scene->service, "/a.slice/b.service/c", INFINITY, 0),
                  placement_get(stage->model, "/a.slice/b.service/c"));
    process_place(stage->model, scene->neighbour,
                  stage_cgroup(stage, scene->slice, "/a.slice/d.service", INFINITY, 0), NULL);

    for (int second = 0; second < 7200; second += 5) {
        scene->leak->status.anon_bytes = 100 * MIB + 2.6 * GIB * second / 7200;
        stage_poll(stage, 5);
    }
    limit_alerts_find(stage->model, &scene->limits);
}

TEST(one_leak_endangers_one_limit_and_is_named)
{
    CLEANUP(scene_done) Scene scene;

    play(&scene, "export: {top_processes: 0}");
    const Model *model = scene.stage.model;
    ck_assert(subject_alert(&scene.leak->subject) && subject_alert(&scene.service->subject));
    ck_assert(subject_alert(&model->host->subject));
    ck_assert(scene.limits.count == 1 && scene.limits.items[0].owner == &scene.slice->subject);

    Growers growers = growers_in(model, &scene.slice->subject);
    ck_assert(growers.count == 1 && growers.processes[0] == scene.leak);
    ck_assert(stage_figure(&scene.stage, scene.leak->group, FIELD_GROWING_PROCESSES) == 1);

    ck_assert(!subject_alert(&scene.neighbour->subject) && !subject_alert(&scene.neighbour->cgroup->subject));
    ck_assert(scene.leak->subject.exported && !scene.neighbour->subject.exported);
}

TEST(silence_covers_a_units_cgroups_but_not_a_limit_that_it_shares)
{
    CLEANUP(scene_done) Scene scene;

    play(&scene, "forecast: {overrides: [{unit: 'b.*', alerts: false}]}");
    ck_assert(scene.leak->subject.growing &&
              stage_figure(&scene.stage, scene.leak, FIELD_ALERT) == ALERT_NONE);
    ck_assert(!subject_alert(&scene.service->subject) && subject_alert(&scene.slice->subject));
}

TEST(growth_during_a_warm_up_is_ignored)
{
    CLEANUP(scene_done) Scene scene;

    play(&scene, "forecast: {overrides: [{group: leak, warmup: 3h}, {group: '*', warmup: 1m}]}");
    ck_assert(stage_figure(&scene.stage, scene.leak, FIELD_TREND) == TREND_LEARNING);
    ck_assert(stage_figure(&scene.stage, scene.service, FIELD_TREND) == TREND_LEARNING);
    ck_assert(stage_figure(&scene.stage, scene.neighbour, FIELD_TREND) == TREND_STEADY);
}

TEST(a_limit_that_another_cgroup_is_filling_is_no_echo_of_a_tighter_one)
{
    CLEANUP(stage_done) Stage stage = stage_new("forecast: {overrides: [{group: slow, alerts: false}]}");
    Cgroup *top = stage_cgroup(&stage, NULL, "/top", 1000 * MIB, 0);
    Process *slow = stage_start(&stage, 1, "slow", 0), *fast = stage_start(&stage, 2, "fast", 0);
    LimitAlerts limits;

    process_place(stage.model, slow, stage_cgroup(&stage, top, "/top/a", 115 * MIB, 0), NULL);
    process_place(stage.model, fast, stage_cgroup(&stage, top, "/top/b", INFINITY, 0), NULL);
    for (int second = 0; second < 3600; second += 5) {
        slow->status.anon_bytes = (10 + second / 36.0) * MIB;
        fast->status.anon_bytes = 7.5 * slow->status.anon_bytes;
        stage_poll(&stage, 5);
    }
    fast->subject.alert = ALERT_NONE; /* as when the growth is in tmpfs */
    limit_alerts_find(stage.model, &limits);
    ck_assert(limits.count == 1 && limits.items[0].owner == &top->subject);
}

TEST(an_rlimit_is_in_danger_only_while_the_address_space_grows)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    Process *touching = stage_start(&stage, 1, "touching", 0),
            *mapping = stage_start(&stage, 2, "mapping", 0);

    touching->limits.address_space_bytes = mapping->limits.address_space_bytes = 510 * MIB;
    touching->status.virtual_bytes = 500 * MIB;
    for (int second = 0; second < 3600; second += 5) {
        touching->status.anon_bytes = mapping->status.anon_bytes = (20 + second / 8.0) * MIB;
        mapping->status.virtual_bytes = ceil(mapping->status.anon_bytes / (16 * MIB)) * 16 * MIB;
        stage_poll(&stage, 5);
        assert_that(touching->subject.alert == ALERT_NONE, "an alert after %d s", second);
    }
    ck_assert(mapping->subject.alert == ALERT_CRITICAL &&
              stage_figure(&stage, touching, FIELD_HEADROOM) == 10 * MIB);
}
