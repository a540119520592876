/* Collects all the garbage of a Go program that is held at its exit. runtime.GC is linked only into a program
 * that calls it, so this does the same from its parts. Errors are as in exit.h. */
#pragma once

#include "cli/go/hold.h"
#include "procfs/go/variables.h"

/* Addresses of the runtime's functions. */
typedef struct GoCollector {
    uint64_t start;      /* gcStart */
    uint64_t enter_call; /* entersyscall */
    uint64_t leave_call; /* exitsyscall */
} GoCollector;

/* Returns whether it has all of them. */
bool go_collector_find(GoImage *image, GoCollector *ret);

/* Returns once the profile has only what is still reachable. */
int go_collect(const GoCollector *collector, const GoHold *hold, const GoVariables *variables, Error *error);
