/* Dates that start with the year, which are the only ones that cannot be misread. */
#pragma once

#include <stdbool.h>

/* "2026-01-31T14:05:00.25+01:00", "2026/01/31 14:05", "20260131T140500Z" or "2026-01-31", as Unix time to the
 * microsecond. Without a zone it is UTC. Returns 0 or -EINVAL. */
int date_parse(const char *text, double *ret_seconds, bool *ret_zoned);
