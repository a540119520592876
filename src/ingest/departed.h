/* With --follow, the tables of processes that have exited, so that what they never freed can be asked for.
 * Start from `{ 0 }`. */
#pragma once

#include "runtime/table.h"

/* Those with the most live bytes are kept, and the one with the highest peak. */
enum {
    MAX_DEPARTED = 64
};

typedef struct DepartedTable {
    TableFile file;
    double live_bytes; /* without what it inherited */
    double peak_bytes;
    bool has_ended; /* in order, and not by exec() */
} DepartedTable;

typedef struct Departed {
    DepartedTable tables[MAX_DEPARTED + 1];
    size_t count;
    double dropped_bytes; /* that were live in the tables which are not kept */
} Departed;

/* Takes over the descriptor. */
void departed_keep(Departed *departed, TableFile file);
void departed_done(Departed *departed);

/* Whether its process went on to run another program, which has ended. */
bool departed_was_replaced(const Departed *departed, const DepartedTable *table);
