/* Says why a process has no stacks, and what would work. Each function appends. */
#pragma once

#include "helper/operations/inspection.h"
#include "model/process.h"

#define LINKED_ALLOCATOR \
    "an allocator is linked into the program, where it comes before any agent. Link that as a shared " \
    "library, or use its own profiler, such as jemalloc's MALLOC_CONF=prof:true."

/* What is known of a process when someone asks. */
typedef struct Diagnosis {
    const Process *process;
    unsigned kinds;               /* a bit for each AgentKind that was asked for */
    const Inspection *inspection; /* NULL if there is none */
    int error;                    /* why not: -EPERM if the viewer may not see it, else the operation's */
    const char *folder; /* this daemon's; NULL if whoever runs the daemon also starts the programs */
} Diagnosis;

/* The runtime whose agent it needs most, of those that were asked for. */
AgentKind diagnosis_runtime(const Diagnosis *diagnosis);

/* Goes on from "The process 1234 ". It fits in an Error, unless paths are unusually long. */
void no_stacks_explain(Buffer *text, const Diagnosis *diagnosis);

/* Sentences with the line for a restart under this daemon, which end with the command that attaches. */
void no_stacks_advise(Buffer *text, const Diagnosis *diagnosis, AgentKind kind);
