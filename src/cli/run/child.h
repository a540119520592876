/* The program that memmon run runs. There is one, since signal handlers must find it. */
#pragma once

#include <stdbool.h>

#include "cli/run/agents.h"

/* Call before any other process is started. It lets us wait for children, and remembers what that changes. */
void child_prepare(void);

/* Starts it under the agents, passes signals on to it, and leaves it our descriptors but for standard error.
 * If it cannot be run, says why and returns the status that a shell would give. Else returns 0, or a negative
 * errno if there can be no child. */
int child_start(char **argv, const RunAgents *agents, const char *folder, Error *error);

/* Runs it in our place. Returns only if it cannot be run, as child_start() does. */
int child_replace_us(char **argv);

typedef struct ChildEnd {
    int status;                 /* as from wait() */
    double time;                /* since boot */
    double peak_resident_bytes; /* of the largest process that has ended; start from 0 */
} ChildEnd;

/* Reaps the orphans that have ended too. Returns whether the program has. */
bool child_has_ended(ChildEnd *end);

/* 0 once it has ended. */
pid_t child_pid(void);
