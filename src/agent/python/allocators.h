/* Samples what Python's own allocators give out. Objects of up to 512 bytes never reach malloc(). The caller
 * of each function here is marked busy. */
#pragma once

#include "agent/native/session.h"

/* Looks for an interpreter, which calls the loader. */
void python_discover(void);

/* The sampler calls this now and then. It steps in once the interpreter has started, since the start may
 * replace the allocators. */
void python_keep_up(Session *session);

/* Steps out again, unless another tool has stepped in above. */
void python_withdraw(void);
