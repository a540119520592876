/* Gives up root and every capability, for good. */
#pragma once

#include "daemon/options.h"

/* Chooses the user, before root does anything in folders that this user may have changed. */
int step_down_prepare(const Options *options, Error *error);

/* Call before there are threads, once the settings are read and the sockets are open. It leaves a keeper if
 * root started us, and replaces those paths in `options` that only root could follow. */
int step_down(Options *options, Error *error);
