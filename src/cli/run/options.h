/* What the flags of memmon run ask for. */
#pragma once

#include "cli/command.h"

/* Sizes are NAN where none was given. */
typedef struct RunOptions {
    double max_peak_bytes;
    double max_leak_bytes;
    double sample_bytes; /* NAN if MEMMON_SAMPLE_BYTES is set and is no size, as "off" is not */
    int stacks;
    bool has_agents;
} RunOptions;

int run_options_read(const Invocation *invocation, RunOptions *ret, Error *error);
