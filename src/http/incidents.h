/* The routes that serve incidents. */
#pragma once

#include "http/request.h"
#include "store/archive.h"

/* Returns whether the path is one of these routes, and if so answers. */
bool incidents_reply(const Archive *archive, Request *request, Outcome *ret);
