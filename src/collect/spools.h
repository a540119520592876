/* Finds the processes that fill memfds or files in a tmpfs without mapping them, which shows in none of their
 * own figures. It searches only once the host's shared memory has risen with nothing to explain it. */
#pragma once

#include "collect/context.h"

void spools_poll(CollectContext *context);
