/* The runtimes' tables of operations, and what is asked of all of them in turn. */
#pragma once

#include "model/process.h"

#define DECLARE_RUNTIME(name, NAME) extern const Runtime name##_runtime;
RUNTIMES(DECLARE_RUNTIME)
#undef DECLARE_RUNTIME

extern const Runtime *const runtimes[AGENT_KINDS];

/* Call whenever a process's stat has been read. */
void runtimes_consider(RuntimeContext *context, Process *process, uint64_t threads);

/* Call after the processes have been polled. */
void runtimes_poll(RuntimeContext *context);

/* What one runtime has to say of a process, or NULL. */
const char *runtime_problem(AgentKind kind, const Process *process);
