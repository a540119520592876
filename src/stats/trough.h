/* The use of a heap after collection, from readings that fall at any time between collections. No I/O. Start
 * from `{ 0 }`. */
#pragma once

#include <stdbool.h>

typedef struct Trough {
    bool started;
    double bytes;
    double collections;
    double bucket_time;
    double lows[2]; /* of this bucket and the last */
} Trough;

typedef struct TroughInput {
    double time;
    double collections;
    double used_bytes;
    double tenured_bytes; /* the use without what was allocated since the collection, or NAN */
} TroughInput;

/* Returns the estimate, which is never too low. Until the first collection it is what is used. */
double trough_sample(Trough *trough, const TroughInput *input);
