/* The text of /metrics. */
#pragma once

#include "model/model.h"
#include "render/exposition.h"

/* `now` is the time since boot. Returns 0 or -ENOMEM. */
int metrics_render(const Model *model, MetricsFormat format, double now, Buffer *output);
