/* A padded high-water mark: a level that consumption is unlikely to pass within the horizon. Start from
 * `{ 0 }`. */
#pragma once

#include <stdint.h>

#include "stats/average.h"
#include "stats/codec.h"

enum {
    CEILING_QUARTERS = 4
};

typedef struct Ceiling {
    double open_seconds;           /* the age of the open quarter of a horizon */
    PaddedAverage excess;          /* by how much a horizon's peak passed the mark before it */
    float peaks[CEILING_QUARTERS]; /* of each quarter, the open one first */
    float marks[CEILING_QUARTERS]; /* as each quarter ended, newest first */
    uint32_t quarters;             /* how many have ended */
} Ceiling;

void ceiling_sample(Ceiling *ceiling, double elapsed_seconds, double bytes, double horizon_seconds);
double ceiling_read(const Ceiling *ceiling);
void ceiling_transfer(Codec *codec, Ceiling *ceiling);
