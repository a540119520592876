/* Times and sizes as exports and spreadsheets write them. Parsers take a whole cell, and return -EBADMSG with
 * the cause and the cure in `error`. */
#pragma once

#include "cli/replay/date.h"

/* The year 2286. Larger numbers are Unix times in a smaller unit. */
#define SERIES_MAX_SECONDS 1e10

/* 2001. A smaller number of seconds is more likely to count from the start of a recording. */
#define FIRST_UNIX_SECONDS 1e9

/* 8 PiB: up to here a double counts every byte. */
#define SERIES_MAX_BYTES 0x1p53

#define TIME_CURE "; write a date such as 2026-01-31T14:05:00Z, or add --time-column or --interval"

/* A number, a duration such as "90s", or a date. Returns its TimeStyle. */
int cell_parse_time(const char *text, Notation *notation, double *ret_seconds, Error *error);

/* "1610612736", "1.6e9" or "1,5 GiB". An empty cell, "null" and the like give NAN. Returns 1 for a bare
 * number, which is multiplied by `bytes_per_unit`, and else 0. */
int cell_parse_size(const char *text, double bytes_per_unit, Notation *notation, double *ret_bytes,
                    Error *error);

bool cell_is_size(const char *text);
