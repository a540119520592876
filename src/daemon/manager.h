/* Owns the event loop and everything on it. */
#pragma once

#include "daemon/options.h"

/* Runs until SIGTERM or SIGINT. A negative errno means that it could not start or go on. */
int manager_run(Options *options, Error *error);
