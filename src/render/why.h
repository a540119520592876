/* The answer to "why?" as JSON. */
#pragma once

#include "render/json.h"
#include "why/finding.h"

/* Writes its members into an object that the caller has opened. */
void render_why(Json *json, const Model *model, const Subject *subject, const Question *question);
