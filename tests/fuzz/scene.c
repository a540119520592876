#include "scene.h"

#include "fuzz.h"
#include "model/group.h"
#include "model/host.h"
#include "model/lifecycle.h"
#include "render/metrics.h"
#include "render/subject.h"

Scene scene_new(const Settings *settings, double time)
{
    static Settings *defaults;

    if (!defaults)
        require(settings_parse("", "", 0, &(Overrides){ 0 }, &defaults, &(Error){ "" }) == 0);

    Model *model = model_new(settings ? settings : defaults);
    Scene scene = { model, process_new(model, 7, &(ProcStat){ .comm = "leak" }) };
    scene.process->status.anon_bytes = 800 * MIB;
    scene.process->status.swap_bytes = 0;
    process_set_group(scene.process, group_get(model, "leak"));
    scene_poll(&scene, time);
    return scene;
}

void scene_done(Scene *scene)
{
    model_free(scene->model);
}

void scene_poll(Scene *scene, double seconds_later)
{
    Model *model = scene->model;

    model_begin_poll(model, model->time + seconds_later, model->boot_unix_time);
    host_sample(model, &(Meminfo){ .total_bytes = 4 * GIB, .available_bytes = 3 * GIB });
    process_sample(model, scene->process);
    model_end_poll(model);
}

static void render_one(const Model *model, const Subject *subject)
{
    CLEANUP(buffer_done) Buffer output = { 0 };
    Json json = { .output = &output };

    json_open_object(&json, NULL);
    render_subject(&json, model, &VIEWER_OF_EVERYTHING, subject);
    render_history(&json, model, subject);
    render_sparkline(&json, subject, 8);
    json_close_object(&json);
    require(is_json(&output));
}

void scene_render(const Scene *scene)
{
    const Model *model = scene->model;
    CLEANUP(buffer_done) Buffer metrics = { 0 };
    const Subject *subject;

    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind)
            render_one(model, subject);
    require(metrics_render(model, FORMAT_OPENMETRICS, model->time, &metrics) == 0);
    require(is_utf8(metrics.data));
}

void scene_render_pools(const Scene *scene)
{
    const Subject *subject;

    SUBJECT_FOREACH (subject, scene->model, SUBJECT_POOL)
        render_one(scene->model, subject);
}
