/* The heap of a run at its peak and at its end, from the private daemon. An agent keeps the peak of its own
 * process. For the peak of several together, for mappings, and for Node.js and Go, a thread asks meanwhile.
 */
#pragma once

#include <pthread.h>

#include "cli/client/client.h"

typedef struct Snapshot {
    cJSON *heap; /* NULL if there is none */
    Buffer pprof;
} Snapshot;

typedef struct Heaps {
    Client *client;
    int stacks;
    bool wants_pprof;

    Snapshot at_peak;
    Snapshot at_exit;

    pthread_t thread;
    bool is_watching;
} Heaps;

/* The client is the thread's until heaps_stop(). */
void heaps_watch(Heaps *heaps);
void heaps_stop(Heaps *heaps);

/* Call once the daemon has seen the program end. */
void heaps_finish(Heaps *heaps);

void heaps_done(Heaps *heaps);
