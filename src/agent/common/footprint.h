/* Keeps an agent small under a limit on address space or data, against which its sparse tables count in full.
 * The table's file keeps its size and layout, but only the start of each large array stays mapped. */
#pragma once

#include "agent/common/recorder.h"

enum {
    FOOTPRINT_MAX_HALVINGS = 5
};

/* How many times to halve the tables under RLIMIT_AS or RLIMIT_DATA, as that limit stands now. */
unsigned footprint_halvings(int resource);

TableCapacity footprint_capacity(unsigned halvings);

/* From the start of a table to the end of its last node. */
size_t footprint_extent(const TableCapacity *capacity);

/* Unmaps what only the larger capacity needs. `size` is the file's, and what follows the table in it stays.
 */
void footprint_trim_table(Table *table, size_t size, const TableCapacity *larger,
                          const TableCapacity *smaller);

/* The same for any mapping, whose start must be that of a page. */
void footprint_trim(void *mapping, size_t old_bytes, size_t new_bytes);

/* madvise() for all that is mapped. Returns false if some of that is not there. */
bool footprint_advise_table(Table *table, const TableCapacity *capacity, int advice);

void footprint_unmap_table(Table *table, const TableCapacity *capacity);

/* Puts private zeros in its place, so that a thread which still writes to it comes to no harm. */
void footprint_blank_table(Table *table, const TableCapacity *capacity);

/* Puts one trimmed table in the place of another. The first is unmapped even on failure. */
bool footprint_move_table(Table *from, Table *to, const TableCapacity *capacity);
