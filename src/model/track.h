/* Cuts a subject's samples into segments for the history on disk. A segment has the lowest and the highest
 * sample from its time until the next segment. Start both structs from `{ 0 }`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Segment {
    uint64_t serial;
    double time;
    double low_bytes; /* both NAN from when the subject is gone */
    double high_bytes;
} Segment;

/* Segments that wait to be saved. A later one with the same subject and time widens the earlier. */
typedef struct Segments {
    Segment *items;
    size_t count;
    size_t capacity;
    bool failed;
} Segments;

typedef struct Track {
    double time;
    double low_bytes;
    double high_bytes;
    uint32_t description; /* a hash of what the history was last told about the subject; 0 if nothing */
    bool is_open : 1;
    bool is_saved : 1;
    bool is_carried : 1; /* it only repeats the last sample before its time */
    bool is_new : 1;     /* a group that came while the daemon watched */
    bool has_asked : 1;  /* about its earlier runs */
} Track;

void segments_add(Segments *segments, Segment segment);

void track_sample(Track *track, uint64_t serial, double time, double bytes, Segments *output);

/* Adds the open segment, unless that has been done since it last changed. */
void track_flush(Track *track, uint64_t serial, Segments *output);

/* Opens a segment that needs no earlier one, and forgets the open one. */
void track_carry(Track *track, double time, double bytes);

void track_close(Track *track, uint64_t serial, double time, Segments *output);
