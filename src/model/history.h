/* A fixed number of points that grow sparser with age. Each keeps the largest figures since the point before
 * it, so thinning never hides a spike. Free it with free(). */
#pragma once

#include <stdint.h>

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

/* Returns -ENOMEM and leaves the history as it was, or 0. */
int history_resize(History **history, uint32_t capacity);

/* `point.offset_ms` is filled in from `time`. Points over a week old are dropped. */
void history_append(History *history, double time, HistoryPoint point);

static inline double history_time(const History *history, uint32_t index)
{
    return history->origin + history->points[index].offset_ms / 1000.0;
}
