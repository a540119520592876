/* The routes that serve the heap profiles of processes and groups. */
#pragma once

#include "http/profile-task.h"

/* Returns whether the path is one of these routes, and if so answers. */
bool heap_reply(HeapSources *sources, Request *request, Outcome *ret);
