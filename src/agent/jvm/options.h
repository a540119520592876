/* The JVM agent's options, as in "sample_bytes=512K,garbage=200,runtime_dir=/run/memmond". */
#pragma once

#include "agent/common/handover.h"

enum {
    OPTIONS_PROBLEM_SIZE = 256,
};

typedef struct AgentOptions {
    TableControl control;
    DaemonAddresses daemon;
} AgentOptions;

/* Applies the good options in `text`, which may be NULL. If any is bad, returns false with one printable line
 * on the first. `folder` is what a relative runtime_dir starts from, and ends in a slash. */
bool options_read(const char *text, const char *folder, AgentOptions *options,
                  char problem[static OPTIONS_PROBLEM_SIZE]);
