/* The unit that a column's heading names: "RSS (MiB)", "heap_mb", "usedKB", "time [ms]". Labels in braces, as
 * Prometheus writes them, are passed over. */
#pragma once

#include "cli/replay/cells.h"

/* Both return 0 if no unit is named. One in brackets wins over the others. The result is NAN if several are
 * named, or one that cannot be converted, such as "%" or "pages". */
double heading_bytes(const char *heading, Notation *notation);
double heading_seconds(const char *heading);
