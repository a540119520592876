/* Finds a thread that can load a library and allocate: one that is in neither the allocator nor the loader.
 * This is for x86-64. */
#pragma once

#include "cli/attach/thread.h"

/* Leaves that thread stopped. After a few seconds it gives up, with nothing changed. */
int safe_point_reach(const Target *target, Thread *ret, Error *error);
