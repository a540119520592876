/* The groups' memory under process-exporter's metric names, so that its dashboards keep working. */
#pragma once

#include "model/model.h"
#include "render/exposition.h"

/* Returns 0 or -ENOMEM. */
int render_process_exporter_names(Exposition *exposition, const Model *model);
