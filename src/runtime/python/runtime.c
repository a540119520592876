/* CPython. Its stacks and its pool are in the native agent's table, so there is little left to do. */
#include "runtime/runtimes.h"
#include "wire/annex.h"

#define ONLY_NATIVE ", so the stacks have only native frames, and objects of up to 512 bytes are not seen. "

static const char *problem(const Process *process)
{
    switch (process->python) {
    case PYTHON_UNKNOWN_VERSION:
        return "The agent does not know this build of Python" ONLY_NATIVE "It knows CPython 3.9 to 3.15.";
    case PYTHON_FREE_THREADED:
        return "This is a free-threaded build of Python" ONLY_NATIVE "The usual build has both.";
    default:
        return NULL;
    }
}

const Runtime python_runtime = {
    .kind = AGENT_PYTHON,
    .problem = problem,
};
