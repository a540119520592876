/* A TIME on the command line: what journalctl takes, or Unix seconds. */
#pragma once

#include "cli/command.h"

/* Both are Unix time. A time of day alone is the latest such. Returns 0 or -EINVAL. */
int moment_parse(const char *text, double now, double *ret);

/* NAN if the option was not given. */
int invocation_moment(const Invocation *invocation, const char *name, double *ret, Error *error);

/* Unless it is NAN. */
void route_add_moment(Buffer *route, const char *name, double moment);
