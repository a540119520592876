#pragma once

#include "model/model.h"
#include "model/viewer.h"
#include "render/json.h"

/* What a client needs to know of the daemon itself, as members of an open object. */
void render_daemon(Json *json, const Model *model, const Viewer *viewer);
