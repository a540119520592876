/* Times and sizes as exports and spreadsheets write them. Parsers take a whole cell, and return 0, or
 * -EBADMSG with the cause and the cure in `error`. */
#pragma once

#include "cli/replay/point.h"

/* Keeps a message to one line, whatever a file holds. */
#define QUOTED "\"%.60s\""

/* The year 2286. Larger numbers are Unix times in a smaller unit. */
#define SERIES_MAX_SECONDS 1e10

/* 8 PiB: up to here a double counts every byte. */
#define SERIES_MAX_BYTES 0x1p53

/* How one file writes its cells, as far as it has shown that. Start from `{ 0 }`. */
typedef struct Notation {
    char decimal_mark;       /* '.', ',' or 0 */
    bool point_may_group;    /* 1.234 is in doubt until the mark is known, as 1,234 always is */
    bool si;                 /* MB is 1000 * 1000 bytes */
    bool doubtful_unit;      /* an MB was read without `si` */
    double seconds_per_unit; /* of a bare time; with 0 the first one decides */
    double bytes_per_unit;   /* of a bare size; 0 is bytes too */
} Notation;

/* A number, a duration such as "90s", or a date. Sets the point's time and style. */
int cell_parse_time(const char *text, Notation *notation, SeriesPoint *ret, Error *error);

/* "1610612736", "1.6e9" or "1,5 GiB". An empty cell, "null" and the like give NAN. */
int cell_parse_size(const char *text, Notation *notation, double *ret_bytes, Error *error);

/* Bytes in a unit such as "M", "MiB" or "megabytes", in any case; 0 if the word is no unit. */
double unit_bytes(const char *word, Notation *notation);
