/* Finds out how much of each mapping that a native agent has sampled is resident, and writes that into its
 * table. It looks only at a process whose memory or mappings have changed, and takes a fixed share of one
 * CPU. */
#pragma once

#include "model/process.h"
#include "runtime/table.h"

typedef struct Weigher Weigher;

/* What is kept for each table. Start from `{ 0 }`. */
typedef struct Weighing {
    double resident_bytes; /* of the process, at the last one */
    uint32_t range_serial;
} Weighing;

/* Returns NULL when out of memory or descriptors. */
Weigher *weigher_new(const char *procfs_path);
void weigher_free(Weigher *weigher);

/* Call in each poll, and then offer the tables. It refuses with false once it has enough for now, and that
 * table should come first in the next. */
void weigher_begin_poll(Weigher *weigher, double time);
bool weigher_offer(Weigher *weigher, Weighing *last, const Process *process, const TableFile *file);

/* Gives those that have begun a few milliseconds, so that in the usual case this poll has their figures. */
void weigher_end_offers(Weigher *weigher);
