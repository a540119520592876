/* The points of a recorded series, and who is given them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef enum TimeStyle {
    TIME_NUMBER,
    TIME_ZONED,
    TIME_ZONELESS, /* a date that is taken as UTC */
} TimeStyle;

typedef struct SeriesPoint {
    double seconds; /* never less than the last point's */
    double bytes;   /* NAN where the recording has no value */
    TimeStyle style;
} SeriesPoint;

typedef int SeriesVisitor(const SeriesPoint *point, void *context, Error *error);

typedef struct SeriesRequest {
    const char *name; /* of the file, for messages */
    bool si;          /* kB, MB, GB and TB are powers of 1000 */

    /* A negative result ends the reading, and is returned as it is. */
    SeriesVisitor *visit;
    void *context;
} SeriesRequest;
