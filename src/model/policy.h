/* Applies forecast.overrides. */
#pragma once

#include "model/subject.h"

/* Marks the processes that are silent or warming up, and the cgroups whose processes all are. */
void policy_apply(Model *model);

/* Call after the settings have changed. */
void policy_forget(Model *model);
