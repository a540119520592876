/* Dates and times of day, in their usual spellings. */
#pragma once

#include "cli/replay/notation.h"

typedef enum TimeStyle {
    TIME_NUMBER,
    TIME_ZONED,
    TIME_ZONELESS, /* a date that is taken as UTC */
    TIME_YEARLESS, /* counted from 1 January */
    TIME_OF_DAY,   /* counted from midnight */
} TimeStyle;

/* Unix time, to the microsecond. Returns the style, which is TIME_NUMBER if the text is no date. */
TimeStyle date_parse(const char *text, Notation *notation, double *ret_seconds);

/* The same for a look at a cell, from which nothing is learnt. */
TimeStyle date_style(const char *text);
