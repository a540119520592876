/* One subject as JSON. */
#pragma once

#include "model/model.h"
#include "render/json.h"

/* These write members into an object that the caller has opened. */
void render_time(Json *json, const Model *model);
void render_subject(Json *json, const Model *model, const Subject *subject);
void render_subject_in_full(Json *json, const Model *model, const Subject *subject); /* with its pools */
void render_history(Json *json, const Model *model, const Subject *subject);
