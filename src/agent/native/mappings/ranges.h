/* The table's ranges of addresses, from any number of threads. There is no lock, since a collector may stop a
 * thread with a signal and then map memory itself. Addresses are those of whole pages. */
#pragma once

#include "agent/common/recorder.h"

typedef struct Range {
    uint64_t start;
    uint64_t end;
    uint64_t kind; /* RANGE_IS_STACK or 0 */
    uint32_t site;
    uint32_t objects;
    uint32_t notes; /* RANGE_IS_OF_FILE or 0 */
} Range;

/* It replaces whatever it overlaps. Returns false if there is no room. */
bool ranges_add(Table *table, Range range);

/* The same without a search, for a table that one thread fills and from which nothing has been removed. */
void ranges_append(Table *table, Range range);

/* Once the kernel has unmapped something, another thread may be given the addresses. So read this before the
 * system call, and afterwards remove only what is older. */
uint32_t ranges_get_serial(Table *table);
void ranges_remove(Table *table, uint64_t start, uint64_t end, uint32_t serial);

/* The end of the range that begins at this address, or the address itself. */
uint64_t ranges_find_end(Table *table, uint64_t start);

/* Returns false past the last. A slot that is free gives an empty range. */
bool ranges_read(Table *table, uint32_t index, Range *ret);

/* At exit, for a range that has just been read and is not of a file. */
void ranges_note_resident(Table *table, uint32_t index, uint64_t bytes);
