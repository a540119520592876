/* What the readers of the formats share. Only the series modules include this. */
#pragma once

#include <stdint.h>

#include "cli/replay/cells.h"
#include "cli/replay/input.h"

typedef struct Series {
    const SeriesRequest *request;
    Input input;
    Notation notation;
    SeriesPoint last;
    uint64_t points;
    uint64_t values;   /* points that are not gaps */
    uint64_t line;     /* where an error is; 0 if it is on no one line */
    bool visit_failed; /* the error is not the input's */
} Series;

/* Checks a point against the one before, and hands it on. */
int series_add(Series *series, const SeriesPoint *point, Error *error);

int series_read_csv(Series *series, Error *error);
int series_read_prometheus(Series *series, Error *error);
