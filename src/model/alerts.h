/* Finds the alerts that have changed, and publishes them. */
#pragma once

#include "model/model.h"

/* After a poll: notes who is growing, and publishes each subject's change. Returns how many processes have an
 * alert. */
size_t alerts_settle(Model *model);

/* alerts_settle() does this; a poll that restores saved forecasts afterwards must do it again. */
void alerts_list_growing(Model *model);

/* Once the poll's saved forecasts are restored: publishes each limit that has become critical. */
void alerts_settle_limits(Model *model);
