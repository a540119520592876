/* The program that memmon run runs. There is one, since signal handlers must find it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Starts it under the agents, unless `folder` is NULL, and passes signals on to it. If it cannot be run,
 * says why and returns the status that a shell would give. Else returns 0 or a negative errno. */
int child_start(char **argv, const char *folder, Error *error);

typedef struct ChildEnd {
    int status;                 /* as from wait() */
    double time;                /* since boot */
    double peak_resident_bytes; /* of the largest process that has ended; start from 0 */
} ChildEnd;

/* Reaps the orphans that have ended too. Returns whether the program has. */
bool child_has_ended(ChildEnd *end);

/* Ends the sentence "There are no stacks, because". */
const char *child_lacks_agent(const char *name);
