/* With --follow, the tables of processes that have exited, so that what they never freed can be asked for.
 * Start from `{ 0 }`. */
#pragma once

#include "runtime/table.h"

/* Those with the most live bytes are kept. */
enum {
    MAX_DEPARTED = 64
};

typedef struct Departed {
    TableFile files[MAX_DEPARTED];
    double live_bytes[MAX_DEPARTED];
    size_t count;
    bool truncated;
} Departed;

/* Takes over the descriptor. */
void departed_keep(Departed *departed, TableFile file);
void departed_done(Departed *departed);
