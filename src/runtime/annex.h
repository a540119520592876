/* Reads and writes a table's annex, as warily as table.h does the rest. */
#pragma once

#include <stdbool.h>

#include "wire/annex.h"

/* All zeros if the table has none, or one of a later version. */
TableAnnex annex_read(int fd);

/* Returns its `ranges` slots, to be freed, or NULL. */
TableRange *annex_read_ranges(int fd, const TableAnnex *annex);

/* Returns a TablePeak for each of `sites`, to be freed, or NULL. */
TablePeak *annex_read_peaks(int fd, const TableAnnex *annex, uint32_t sites);

/* Sets the counts of the mapped sites from the bytes that each range takes. Returns 0 or a negative errno. */
int annex_write_weights(int fd, const TableRange *ranges, const float *bytes, uint32_t count);

/* Likewise from what the agent found at exit, if it did. */
int annex_write_last_weights(int fd);
