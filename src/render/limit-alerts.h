/* One series for each limit that is in danger, which is what to page on. */
#pragma once

#include "model/process.h"
#include "render/exposition.h"

/* Returns 0 or -ENOMEM. */
int render_limit_alerts(Exposition *exposition, const Model *model);

/* The process that an alert on a limit is about: its owner, else the fastest grower under it, else the
 * largest. May be NULL. */
const Process *limit_suspect(const Model *model, const Subject *owner);
