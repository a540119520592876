/* Reads and writes a table's annex, as warily as table.h does the rest. */
#pragma once

#include <stdbool.h>

#include "wire/annex.h"

/* All zeros if the table has none, or one of a later version. */
TableAnnex annex_read(int fd);

/* Returns its `ranges` slots, to be freed, or NULL. */
TableRange *annex_read_ranges(int fd, const TableAnnex *annex);

/* Sets the counts of the mapped sites from the bytes that each range takes. Returns 0 or a negative errno. */
int annex_write_weights(int fd, const TableRange *ranges, const float *bytes, uint32_t count);
