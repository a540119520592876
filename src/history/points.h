/* A series as steps, and the bytes in which the history stores them. No I/O.
 *
 * A block is a list of points, each of three varints: the ticks since the point before, or since an origin;
 * 0 if the subject is absent, and else 1 more than high less low; and then the change of low. The first and
 * the third are zigzag-coded. This is part of the history file's format. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
    TICKS_PER_SECOND = 100,
    ABSENT = -1,
};

/* Unix time. */
typedef int64_t Tick;

/* It holds until the next. */
typedef struct Point {
    Tick tick;
    int64_t low_kib; /* both may be ABSENT */
    int64_t high_kib;
} Point;

/* Start from `{ 0 }`. */
typedef struct Points {
    Point *items;
    size_t count;
    size_t capacity;
    bool failed; /* for lack of memory */
} Points;

typedef struct Bytes {
    const unsigned char *next;
    const unsigned char *end;
} Bytes;

void points_done(Points *points);

/* A point that is no later than the last widens that. One that says nothing new is left out. */
void points_add(Points *points, Point point);

/* Merges the points that begin in the same step, and keeps their extremes. */
void points_thin(Points *points, Tick step);

void points_encode(const Points *points, Tick origin, Buffer *output);

/* Adds a block's points. Returns false if it is damaged. */
bool points_decode(Points *points, Tick origin, Bytes block);

void varint_append(Buffer *output, uint64_t value);
bool varint_read(Bytes *bytes, uint64_t *ret);

static inline Tick ticks_from(double seconds)
{
    return llround(seconds * TICKS_PER_SECOND);
}

static inline double ticks_to_seconds(Tick ticks)
{
    return (double)ticks / TICKS_PER_SECOND;
}
