/* Tries in a child process what a seccomp filter or a limit might make fatal. Each function returns 0, or a
 * negative errno and the end of the sentence "There are no stacks, because". */
#pragma once

#include "base/error.h"
#include "runtime/info.h"

/* Whether a private daemon can be talked to, and leaves the program enough processes. */
int trial_daemon(Error *error);

int trial_native_agent(const char *library, Error *error);

/* Starts a launcher of the runtime, with `word` in the variable that loads its agent. */
int trial_launcher(const RuntimeInfo *info, const char *program, const char *word, Error *error);
