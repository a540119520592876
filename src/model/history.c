#include "model/history.h"

#include <errno.h>
#include <math.h>

#include "base/macros.h"

History *history_new(uint32_t capacity)
{
    History *history = calloc(1, sizeof *history + capacity * sizeof(HistoryPoint));

    if (history)
        history->capacity = capacity;
    return history;
}

static History *copy_with_capacity(const History *history, uint32_t capacity)
{
    History *copy = history_new(capacity);

    if (!copy)
        return NULL;
    copy->origin = history->origin;
    copy->count = history->count;
    memcpy(copy->points, history->points, history->count * sizeof(HistoryPoint));
    return copy;
}

History *history_copy(const History *history)
{
    return copy_with_capacity(history, history->capacity);
}

static void remove_points(History *history, uint32_t first, uint32_t count)
{
    history->count -= count;
    memmove(&history->points[first], &history->points[first + count],
            (history->count - first) * sizeof(HistoryPoint));
}

/* Folds into its successor the point that leaves the smallest gap for its age. The ends stay. */
static void thin(History *history)
{
    HistoryPoint *points = history->points;
    uint64_t newest = points[history->count - 1].offset_ms, best_gap = 1, best_age = 0;
    uint32_t best = 1;

    for (uint32_t i = 1; i + 1 < history->count; i++) {
        uint64_t gap = points[i + 1].offset_ms - points[i - 1].offset_ms, age = newest - points[i].offset_ms;
        if (gap * best_age < best_gap * age) {
            best = i;
            best_gap = gap;
            best_age = age;
        }
    }
    HistoryPoint *kept = &points[best + 1];
    kept->consumption_bytes = MAX(kept->consumption_bytes, points[best].consumption_bytes);
    kept->padded_bytes = MAX(kept->padded_bytes, points[best].padded_bytes);
    remove_points(history, best, 1);
}

int history_resize(History **history, uint32_t capacity)
{
    if ((*history)->capacity == capacity)
        return 0;

    while ((*history)->count > capacity)
        thin(*history);

    History *resized = copy_with_capacity(*history, capacity);
    if (!resized)
        return -ENOMEM;
    free(*history);
    *history = resized;
    return 0;
}

/* Moving the origin up keeps the offsets far from the 49 days at which they would wrap. */
static void expire(History *history, double time)
{
    uint32_t expired = 0;

    while (expired < history->count && time - history_time(history, expired) > HISTORY_MAX_AGE_SECONDS)
        expired++;
    if (expired == 0)
        return;
    remove_points(history, 0, expired);

    uint32_t shift_ms = history->points[0].offset_ms;
    for (uint32_t i = 0; i < history->count; i++)
        history->points[i].offset_ms -= shift_ms;
    history->origin += shift_ms / 1000.0;
}

void history_append(History *history, double time, HistoryPoint point)
{
    expire(history, time);
    if (history->count == 0)
        history->origin = time;
    else
        time = fmax(time, history_time(history, history->count - 1));
    point.offset_ms = (uint32_t)((time - history->origin) * 1000 + 0.5);

    /* Points of the latest moment are never thinned, and so would push out all others. */
    if (history->count > 1 && history->points[history->count - 2].offset_ms == point.offset_ms) {
        const HistoryPoint *last = &history->points[--history->count];
        HistoryPoint *kept = &history->points[history->count - 1];

        kept->consumption_bytes = MAX(kept->consumption_bytes, last->consumption_bytes);
        kept->padded_bytes = MAX(kept->padded_bytes, last->padded_bytes);
    }
    if (history->count == history->capacity)
        thin(history);
    history->points[history->count++] = point;
}

size_t history_resample(const History *history, double seconds, double *figures, size_t count)
{
    count = MIN(count, history->count);
    if (count == 0)
        return 0;

    const HistoryPoint *next = history->points, *last = next + history->count - 1;
    double span_ms = fmin(last->offset_ms - next->offset_ms, seconds * 1000);

    for (size_t i = 0; i < count; i++) {
        double left = (double)(count - 1 - i), spike = 0;
        double at_ms = last->offset_ms - (left > 0 ? span_ms * left / (double)(count - 1) : 0);

        for (; next->offset_ms < at_ms; next++)
            spike = i > 0 ? fmax(spike, next->consumption_bytes) : 0;
        figures[i] = next->consumption_bytes;
        if (next->offset_ms > at_ms && next > history->points)
            figures[i] += (next[-1].consumption_bytes - figures[i]) * (next->offset_ms - at_ms) /
                          (next->offset_ms - next[-1].offset_ms);
        if (i > 0 && spike > figures[i - 1])
            figures[i] = fmax(figures[i], spike);
    }
    return count;
}

void history_transfer(Codec *codec, History *history)
{
    codec_double(codec, &history->origin);
    codec_u32(codec, &history->capacity);
    codec_u32(codec, &history->count);
    codec_require(codec, isfinite(history->origin) && history->count <= history->capacity &&
                             (history->capacity == HISTORY_SHORT || history->capacity == HISTORY_LONG));
    for (uint32_t i = 0; i < history->count && !codec->failed; i++) {
        HistoryPoint *point = &history->points[i];

        codec_u32(codec, &point->offset_ms);
        codec_float(codec, &point->consumption_bytes);
        codec_float(codec, &point->average_bytes);
        codec_float(codec, &point->padded_bytes);
        codec_require(codec, point->offset_ms <= 2000 * HISTORY_MAX_AGE_SECONDS &&
                                 (i == 0 || point[-1].offset_ms <= point->offset_ms));
    }
}
