/* One subject as JSON. */
#pragma once

#include "model/model.h"
#include "model/viewer.h"
#include "render/json.h"

/* These write members into an object that the caller has opened. */
void render_time(Json *json, const Model *model);
void render_subject(Json *json, const Model *model, const Viewer *viewer, const Subject *subject);
void render_history(Json *json, const Model *model, const Subject *subject);
void render_labels(Json *json, const Subject *subject);
void render_pod_names(Json *json, PodNames names);

/* With a process's pools. */
void render_subject_in_full(Json *json, const Model *model, const Viewer *viewer, const Subject *subject);

/* The member "withheld", if other users' processes are kept from the viewer. */
void render_withheld(Json *json, const Viewer *viewer);

/* Without the fields that rest on its surroundings, which have changed if it has just died. */
void render_process_remains(Json *json, const Model *model, const Process *process);

/* One member: the subject's history, or for NULL an empty list. */
void render_points(Json *json, const char *key, const Model *model, const Subject *subject);

/* The member "alerts": one item for each endangered limit, the most urgent first. */
void render_alerts(Json *json, const Model *model, const Viewer *viewer);

enum {
    MAX_SPARKLINE = 64
};

/* The last hour of consumption in `count` even steps: from 2 to MAX_SPARKLINE. */
void render_sparkline(Json *json, const Subject *subject, size_t count);
