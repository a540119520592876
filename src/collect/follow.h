/* With --follow, only the descendants of one process are tracked. */
#pragma once

#include "collect/context.h"

/* Always true without the flag. */
bool follow_includes(const CollectContext *context, pid_t pid, pid_t parent);
