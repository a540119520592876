#include "model/track.h"

#include <math.h>

#include "base/buffer.h"
#include "base/units.h"

/* A segment takes in changes for this long. */
#define SEGMENT_SECONDS 10

/* A larger change opens a segment at once, so that it keeps its exact time. */
#define JUMP_SHARE 0.03
#define JUMP_BYTES MIB

void segments_add(Segments *segments, Segment segment)
{
    if (array_reserve(&segments->items, &segments->capacity, segments->count + 1, sizeof segment) < 0)
        segments->failed = true;
    else
        segments->items[segments->count++] = segment;
}

void track_flush(Track *track, uint64_t serial, Segments *output)
{
    if (track->is_open && !track->is_saved)
        segments_add(output, (Segment){ serial, track->time, track->low_bytes, track->high_bytes });
    track->is_saved = true;
}

void track_carry(Track *track, double time, double bytes)
{
    track->time = time;
    track->low_bytes = track->high_bytes = bytes;
    track->is_open = track->is_carried = true;
    track->is_saved = false;
}

void track_sample(Track *track, uint64_t serial, double time, double bytes, Segments *output)
{
    double low = MIN(track->low_bytes, bytes), high = MAX(track->high_bytes, bytes);
    bool is_replaced = track->is_carried && time == track->time;

    if (track->is_open && low == high)
        return;
    if (track->is_open && !is_replaced && time - track->time < SEGMENT_SECONDS &&
        high - low <= MAX(JUMP_SHARE * low, JUMP_BYTES)) {
        track->is_saved &= low == track->low_bytes && high == track->high_bytes;
        track->low_bytes = low;
        track->high_bytes = high;
        return;
    }
    if (!is_replaced)
        track_flush(track, serial, output);
    track_carry(track, time, bytes);
    track->is_carried = false;
}

void track_close(Track *track, uint64_t serial, double time, Segments *output)
{
    track_flush(track, serial, output);
    if (track->is_open)
        segments_add(output, (Segment){ serial, time, NAN, NAN });
    track->is_open = false;
}
