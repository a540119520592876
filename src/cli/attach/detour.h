/* Sends one thread of the target through the stub, and watches its system calls on the way. This is for
 * x86-64.
 *
 * Setting the thread's registers is the one step that commits. Without us, the loader finds no library, or
 * the agent has no taker for its table, and the thread goes back by itself. */
#pragma once

#include "cli/attach/stub.h"
#include "cli/attach/target.h"

typedef struct Detour {
    StubFrame frame; /* the caller sets its functions and its request, and finds the result there */
    uint64_t place;  /* for the stub */
    Buffer library;  /* empty if the agent is there already */
    int table_fd;    /* set if the agent has returned one; the caller's to close */
} Detour;

/* Returns 0 if the agent has had the request. */
int detour_run(const Target *target, Detour *detour, Error *error);
