/* A model with the host and one process, for following what was parsed on to what is served. */
#pragma once

#include "model/model.h"
#include "model/process.h"

typedef struct Scene {
    Model *model;
    Process *process; /* PID 7, named "leak", as in tests/unit/store/state-v1 */
} Scene;

/* NULL means the default settings. The first poll has been made at `time`. */
Scene scene_new(const Settings *settings, double time);
void scene_done(Scene *scene);

void scene_poll(Scene *scene, double seconds_later);

/* Requires valid JSON of every subject, and valid metrics. */
void scene_render(const Scene *scene);

/* Likewise of the pools alone, and without metrics, which is many times faster. */
void scene_render_pools(const Scene *scene);
