#include "runtime/runtimes.h"

#define RUNTIME(name, NAME) &name##_runtime,
const Runtime *const runtimes[AGENT_KINDS] = { RUNTIMES(RUNTIME) };

void runtimes_consider(RuntimeContext *context, Process *process, uint64_t threads)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (runtimes[kind]->consider)
            runtimes[kind]->consider(context, process, threads);
}

void runtimes_poll(RuntimeContext *context)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (runtimes[kind]->poll)
            runtimes[kind]->poll(context);
}

const char *runtime_problem(AgentKind kind, const Process *process)
{
    return runtimes[kind]->problem ? runtimes[kind]->problem(process) : NULL;
}
