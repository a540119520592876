/* The options that say how to read a recording. */
#pragma once

#include "cli/command.h"
#include "cli/replay/series.h"

/* Returns 0 or -EINVAL. */
int read_options_parse(const Invocation *invocation, ReadOptions *ret, Error *error);
