/* Chooses the agents that are safe to put into the program of memmon run, and into all that it starts. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "runtime/info.h"

typedef struct RunAgents {
    char words[AGENT_KINDS][PATH_MAX + 64]; /* for each runtime's variable; empty if its agent is left out */
    Error obstacle; /* why the program itself will have no stacks; its message is empty if none is known */
    double sample_bytes; /* NAN to leave that to MEMMON_SAMPLE_BYTES */
    bool defines_malloc;
    bool is_go;
    bool holds_go; /* at its exit; see cli/go/exit.h */
    pid_t reader;  /* whose descendants may read a Go program's memory, where Yama would forbid it */
    unsigned long go_tries;
} RunAgents;

/* Start from `{ 0 }`. */
void run_agents_choose(RunAgents *agents, const char *program);

uint64_t run_agents_sample_bytes(const RunAgents *agents);

/* In the child: sets the variables that load them. `folder` is the daemon's. */
void run_agents_export(const RunAgents *agents, const char *folder);

/* Call now and then. A Go program's profile can be switched on only once it runs. */
void run_agents_tend(RunAgents *agents, pid_t pid);
