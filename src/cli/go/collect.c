#ifdef __x86_64__

#include "cli/go/collect.h"

#include "procfs/go/functions.h"
#include "procfs/go/heap.h"

enum {
    /* The first may have begun before the exit. What is in a sync.Pool or has a finalizer takes two more. */
    COLLECTIONS = 3
};

typedef struct Progress {
    const GoImage *image;
    const GoVariables *variables;
    uint32_t cycle; /* before the collection that is awaited */
} Progress;

/* A wrapper for callers in assembly has the same name, but comes later. */
bool go_collector_find(GoImage *image, GoCollector *ret)
{
    static const char *const names[] = { "runtime.gcStart", "runtime.entersyscall", "runtime.exitsyscall" };
    GoSpan functions[ARRAY_SIZE(names)];

    go_find_runtime_functions(image, names, ARRAY_SIZE(names), functions);
    *ret = (GoCollector){ functions[0].start, functions[1].start, functions[2].start };
    return ret->start && ret->enter_call && ret->leave_call;
}

/* Goroutines that allocate may have brought on further collections, each of which sweeps up first. */
static bool has_collected(const void *context)
{
    const Progress *progress = context;
    GoPhase phase = go_read_phase(progress->image, progress->variables);

    return phase.cycle != progress->cycle && phase.is_flushed &&
           (phase.is_swept || phase.cycle != progress->cycle + 1);
}

/* The collector waits for a goroutine that runs, but not for one that it takes to be in a system call. */
int go_collect(const GoCollector *collector, const GoHold *hold, const GoVariables *variables, Error *error)
{
    int r = 0;

    for (int i = 0; i < COLLECTIONS && r == 0; i++) {
        Progress progress = { hold->image, variables, go_read_phase(hold->image, variables).cycle };

        if (i > 0 && (r = go_hold_call(hold, collector->leave_call, error)) < 0)
            return r;
        r = go_hold_call(hold, collector->start, error)
                ?: go_hold_call(hold, collector->enter_call, error)
                       ?: go_hold_await(hold, has_collected, &progress, error);
    }
    return r;
}

#endif
