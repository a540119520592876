#include "base/log.h"
#include "model/danger.h"
#include "model/stage.h"

typedef struct Scene {
    Stage stage;
    Cgroup *slice, *service;
    Process *leak, *neighbour;
    Dangers dangers;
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
    dangers_find(stage->model, &scene->dangers);
}

TEST(one_leak_endangers_one_limit_and_is_named)
{
    CLEANUP(scene_done) Scene scene;

    play(&scene, "export: {top_processes: 0}");
    const Model *model = scene.stage.model;
    ck_assert(subject_alert(&scene.leak->subject) && subject_alert(&scene.service->subject));
    ck_assert(subject_alert(&model->host->subject));
    ck_assert(scene.dangers.count == 1 && scene.dangers.items[0].owner == &scene.slice->subject);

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
