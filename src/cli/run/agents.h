/* Chooses the agents that are safe to put into the program of memmon run, and into all that it starts. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "runtime/info.h"

typedef struct RunAgents {
    char words[AGENT_KINDS][PATH_MAX + 32]; /* for each runtime's variable; empty if its agent is left out */
    Error obstacle; /* why the program itself will have no stacks; its message is empty if none is known */
} RunAgents;

/* Start from `{ 0 }`. */
void run_agents_choose(RunAgents *agents, const char *program);

/* Sets the variables that load them. `folder` is the daemon's. */
void run_agents_export(const RunAgents *agents, const char *folder);
