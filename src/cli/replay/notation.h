/* How one file writes its cells, as far as the options say or the file has shown. Start from `{ 0 }`. */
#pragma once

#include "base/error.h"

/* Keeps a message to one line, whatever a file holds. */
#define QUOTED "\"%.60s\""

enum {
    DAY_FIRST = 1,
    MONTH_FIRST = 2,
    YEAR_FIRST = 4,
};

typedef struct Notation {
    char decimal_mark;       /* '.', ',' or 0 */
    bool point_may_group;    /* 1.234 is in doubt until the mark is known, as 1,234 always is */
    bool si;                 /* MB is 1000 * 1000 bytes */
    bool doubtful_unit;      /* an MB was read without `si` */
    bool doubtful_clock;     /* a time such as 12:07 was read as hours and minutes */
    unsigned date_orders;    /* those that fit every date so far; 0 before the first */
    char zone[8];            /* an abbreviation such as CST, whose offset is unknown */
    double seconds_per_unit; /* of a bare time; with 0 the first one decides */

    /* The last time such as "2026-01-31 14:05:00" that strptime() read, without its minutes and seconds. */
    char hour[sizeof "2026-01-31 14:"];
    double hour_seconds;

    /* The first cell that could be read in two ways. It was read in one, since a later cell may settle it. */
    Error doubt;
} Notation;
