/* The routes that serve heap profiles. A request whose frames have no names yet is suspended until they have,
 * or until a deadline, and is then routed a second time. */
#pragma once

#include "http/request.h"
#include "ingest/agents.h"
#include "ingest/symbols.h"

enum {
    MAX_HEAP_WAITERS = 16 + 1
};

typedef struct HeapQuery {
    HeapView view;
    bool pprof;
    bool allocs;
    bool exited;
    size_t limit;
    unsigned agents;
} HeapQuery;

typedef struct HeapWaiter {
    Connection *connection; /* NULL in a free slot */
    bool suspended;
    HeapQuery query;
    Profile *profile;
    uint64_t ticket;
    double deadline;
} HeapWaiter;

typedef struct HeapRoutes {
    Model *model;
    Agents *agents;
    Symbols *symbols;
    HeapWaiter waiters[MAX_HEAP_WAITERS];
} HeapRoutes;

/* Returns whether the path is one of these routes, and if so answers. */
bool heap_reply(HeapRoutes *routes, Request *request, Outcome *ret);

/* Resumes the requests that need wait no longer, or with INFINITY all. Returns whether there were any. */
bool heap_resume(HeapRoutes *routes, double now);

/* Call when any request has ended. */
void heap_forget(HeapRoutes *routes, const Connection *connection);
