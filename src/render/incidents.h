/* The count of incidents, as metrics. */
#pragma once

#include "model/model.h"
#include "render/exposition.h"

void render_incident_counts(Exposition *exposition, const Model *model);
