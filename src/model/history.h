/* A fixed number of points that grow sparser with age. Each keeps the largest figures since the point before
 * it, so thinning never hides a spike. Free it with free(). */
#pragma once

#include <stdint.h>

#include "base/units.h"
#include "stats/codec.h"

#define HISTORY_MAX_AGE_SECONDS (7 * DAY_SECONDS)

enum {
    HISTORY_SHORT = 32,
    HISTORY_LONG = 256,
};

/* A float is exact to the page up to 64 GiB. */
typedef struct HistoryPoint {
    uint32_t offset_ms; /* from the origin */
    float consumption_bytes;
    float average_bytes;
    float padded_bytes;
} HistoryPoint;

typedef struct History {
    double origin;
    uint32_t count;
    uint32_t capacity;
    HistoryPoint points[]; /* oldest first */
} History;

History *history_new(uint32_t capacity);
History *history_copy(const History *history);

/* Returns 0, or -ENOMEM and leaves the capacity as it was. */
int history_resize(History **history, uint32_t capacity);

/* `point.offset_ms` is filled in from `time`. Points over a week old are dropped. */
void history_append(History *history, double time, HistoryPoint point);

/* Consumption at up to `count` evenly spaced times that end at the last point and go back at most `seconds`.
 * A spike between two of them shows in the later. Returns how many it wrote. */
size_t history_resample(const History *history, double seconds, double *figures, size_t count);

/* To be read into, a history must have been made with the long capacity. */
void history_transfer(Codec *codec, History *history);

static inline double history_time(const History *history, uint32_t index)
{
    return history->origin + history->points[index].offset_ms / 1000.0;
}
