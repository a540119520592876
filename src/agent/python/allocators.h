/* Samples what Python's own allocators give out. Objects of up to 512 bytes never reach malloc(). The caller
 * of each function here is marked busy. */
#pragma once

#include "agent/native/session.h"

/* Looks for an interpreter, which calls the loader. */
void python_discover(void);

/* Call now and then while sampling. It steps in once the interpreter has started, since the start may replace
 * the allocators. */
void python_keep_up(Session *session);

/* Whether that should be called again soon. */
bool python_is_awaited(void);

/* Steps out again, unless another tool has stepped in above. */
void python_withdraw(void);
