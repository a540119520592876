/* The operations of a runtime, which is all that the rest of the daemon knows of one. Each folder in runtime/
 * fills in a table. */
#pragma once

#include "base/error.h"
#include "base/worker.h"
#include "model/subject.h"
#include "wire/table.h"

typedef struct Feed Feed;
typedef struct OwnLimit OwnLimit;
typedef struct Pool Pool;
typedef struct Process Process;
typedef struct Runtime Runtime;

/* The first member of what a runtime keeps about a process that it has recognised. */
typedef struct RuntimeState {
    const Runtime *type;
    Process *process;
    Feed *feed; /* the table that the daemon keeps for it, or NULL */
} RuntimeState;

/* For looking into processes that have no agent. */
typedef struct RuntimeContext {
    Model *model;
    Worker *worker; /* apart from the collector's, so that a /tmp that hangs holds up nothing else */
    int procfs_fd;
    double spent_until;           /* the CPU time of reading profiles from outside is paid off by then */
    unsigned logged[AGENT_KINDS]; /* each runtime's own bits, for what is logged only once */
} RuntimeContext;

enum {
    MAX_OOM_KINDS = 4
};

typedef struct OomErrors {
    const char *kinds[MAX_OOM_KINDS];
    double counts[MAX_OOM_KINDS];
    size_t count;
} OomErrors;

typedef struct OldCollections {
    double full;
    double concurrent; /* whose garbage takes a while to go */
} OldCollections;

struct Runtime {
    AgentKind kind;
    const char *language;     /* the module of its named frames; NULL if it has no table of its own */
    bool has_survivors;       /* garbage lingers, so growth is judged by what has outlived a collection */
    const char *second_agent; /* the sentence that refuses one, or NULL if it replaces the first */

    /* If the daemon keeps its table: the sentence that refuses to change the sampling. Else NULL. */
    const char *fixed_sampling;

    /* Optional, like all that follows. Turns the totals of its agent's table into pools, at each poll. */
    void (*read_table)(Model *model, Process *process, int fd, const TableHeader *header);
    /* The table has gone, and with it the program that had those pools. */
    void (*release_table)(Model *model, Process *process);
    /* If it has survivors: how many collections have covered all of its heap. */
    OldCollections (*old_collections)(const Process *process);
    /* Publishes EVENT_RUNTIME_OOM, after each poll and after a last reading of the table. */
    void (*publish_errors)(Model *model, Process *process);

    /* Takes a line from agent.sock that names this runtime. Returns 1 if the sender waits for an answer. */
    int (*hear)(Model *model, Process *process, const char *line, Error *error);
    /* memmon has attached to the process, or detached, and has no table to pass. */
    void (*wake)(Model *model, Process *process);

    /* For a runtime that keeps something about its processes. */
    size_t state_size;
    bool adopts; /* each process whose program file is its own */
    void (*release_state)(RuntimeState *state);
    void (*consider)(RuntimeContext *context, Process *process,
                     uint64_t threads); /* after reading its stat */
    void (*poll)(RuntimeContext *context);
    const char *(*status)(
        const Process *process); /* where its figures come from; NULL for another's process */
    const char *(*problem)(
        const Process *process); /* why it lacks figures or stacks and what to do, or NULL */
    double (*beyond_heap)(const Process *process); /* or NAN */
    /* Whether a process that has ended did so at a limit that the runtime keeps. */
    bool (*ran_out)(const Model *model, const Process *process, OwnLimit *ret);

    /* For the pools whose PoolReport names it. */
    void (*pool_figures)(const Pool *pool, Figures *figures);
    void (*revise_outlook)(const Pool *pool, Outlook *outlook);
    void (*oom_errors)(const Pool *pool, OomErrors *errors);
};
