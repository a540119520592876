/* Adds up the members of each group. */
#pragma once

#include "model/model.h"

/* After a poll: sums and samples every group, and drops those that have been empty for long. */
void groups_settle(Model *model);

/* After the choice of exported groups: sums the rest. */
void groups_settle_overflow(Model *model);
