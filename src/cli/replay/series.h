/* The series of one file, as its reader collects them. Functions return 0, or a negative errno with `error`
 * set: -EBADMSG for bad input. */
#pragma once

#include "cli/replay/cells.h"

enum {
    RECORDING_MAX_SERIES = 50000,
    RECORDING_MAX_POINTS = 50000000,
};

/* What the user has said about a file. Each is 0 or NULL unless it was said. */
typedef struct ReadOptions {
    const char *column;
    const char *time_column;
    double bytes_per_unit;
    double interval_seconds;
    Notation notation;
} ReadOptions;

typedef struct SeriesPoint {
    double seconds;
    double bytes;  /* NAN where the recording has no value */
    unsigned line; /* 0 in JSON */
    TimeStyle style;
} SeriesPoint;

typedef struct Series {
    char *name;
    SeriesPoint *points;
    size_t count, capacity;
    size_t values;     /* points that are not gaps */
    double named_unit; /* as from heading_bytes() */
    double bare_peak;  /* the largest number without a unit of its own */
    bool cell_has_unit;

    /* A cell that is no size is an error only if its series is chosen. */
    size_t failures;
    unsigned failure_line;
    Error failure;
} Series;

typedef struct Recording {
    const char *name; /* of the file, for messages */
    const ReadOptions *options;
    Notation notation;
    Series *series;
    size_t count, capacity, points;
    bool column_found;    /* the reader has obeyed --column */
    bool title_has_unit;  /* which may or may not be a column's */
    bool assumed_seconds; /* nothing named the unit of the times */
    unsigned line;        /* where an error is; 0 if it is on no one line */
} Recording;

void recording_clear(Recording *recording);

/* The new series is the last. */
int recording_add_series(Recording *recording, const char *name, double named_unit, Error *error);
int series_add(Recording *recording, Series *series, SeriesPoint point, const char *size, Error *error);

/* Puts the oldest point first. Returns -EEXIST if the points are not those of one series. */
int series_put_in_order(Recording *recording, Series *series, Error *error);
void series_done(Series *series);
