#include "runtime/runtimes.h"

#include "runtime/recognise.h"

#define RUNTIME(name, NAME) &name##_runtime,
const Runtime *const runtimes[AGENT_KINDS] = { RUNTIMES(RUNTIME) };

static void adopt(Model *model, Process *process)
{
    const Runtime *runtime = runtimes[process->program_runtime];

    if (runtime->adopts)
        process_recognise(model, process, runtime);
}

void runtimes_consider(RuntimeContext *context, Process *process, uint64_t threads)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (runtimes[kind]->consider)
            runtimes[kind]->consider(context, process, threads);
    recognise_consider(context, process, threads, adopt);
}

void runtimes_poll(RuntimeContext *context)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (runtimes[kind]->poll)
            runtimes[kind]->poll(context);
    context->model->health.bound_hits[BOUND_WORKERS] += !worker_collect(context->worker);
}

const char *runtime_problem(AgentKind kind, const Process *process)
{
    return runtimes[kind]->problem ? runtimes[kind]->problem(process) : NULL;
}
