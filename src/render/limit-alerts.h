/* One series for each limit that is in danger, which is what to page on. */
#pragma once

#include "model/model.h"
#include "render/exposition.h"

/* Returns 0 or -ENOMEM. */
int render_limit_alerts(Exposition *exposition, const Model *model);
