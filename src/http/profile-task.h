/* Makes the reply for a heap profile: waits for room, sums the tables on the worker, and waits for names.
 * JSON is then streamed from the profile, and pprof is written on the worker. */
#pragma once

#include "http/inquiry.h"
#include "ingest/sum.h"
#include "ingest/symbols.h"

typedef struct HeapSources {
    Model *model;
    const Agents *agents;
    Symbols *symbols;
    Tasks *tasks;
    const Inquirer *inquirer;
    unsigned naming; /* tasks that hold a ticket for symbols */
} HeapSources;

typedef struct HeapQuery {
    HeapView view;
    bool pprof;
    bool allocs;
    bool exited;
    bool main_only; /* see sum_keep_main() for these two */
    bool at_peak;
    bool as_tree;
    size_t limit;
    unsigned agents;
    double seconds; /* if not 0, what happens in this time from now */
    double since;   /* if not 0, what has been added since this Unix time */
} HeapQuery;

/* Takes over the sum, whose tables have been chosen. */
Outcome heap_task_start(HeapSources *sources, const Request *request, const Subject *subject,
                        const HeapQuery *query, Sum *sum);

/* Call now and then, so that old symbols are forgotten. */
void heap_sources_expire_symbols(HeapSources *sources, double now);
