/* Tells an allocation site that keeps climbing from one that stepped up once. Its live bytes are marked at
 * several time scales, and it climbs if, at some scale, each of the last three stretches rose. No I/O. Start
 * from `{ 0 }`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CLIMB_SCALES = 6,
    CLIMB_MARKS = 4,
    CLIMB_STRETCHES = CLIMB_MARKS - 1,
};

/* Shared by all the sites of a process. Newest first. */
typedef struct ClimbClock {
    double times[CLIMB_SCALES][CLIMB_MARKS];
    uint8_t counts[CLIMB_SCALES];
} ClimbClock;

typedef struct ClimbMarks {
    float bytes[CLIMB_SCALES][CLIMB_MARKS];
} ClimbMarks;

/* It adds up over processes, so that a leak too thin to show in any one worker shows in their sum. */
typedef struct ClimbEvidence {
    float slopes[CLIMB_SCALES][CLIMB_STRETCHES];
    float rises[CLIMB_SCALES];
    float variance;
} ClimbEvidence;

/* Returns a bit for each scale at which all sites must now be marked. */
unsigned climb_clock_advance(ClimbClock *clock, double time);
void climb_mark(ClimbMarks *marks, unsigned scales, double live_bytes);

/* For a site whose past is unknown: it has always been as it is now. */
void climb_mark_flat(ClimbMarks *marks, double live_bytes);

typedef struct ClimbSite {
    double live_bytes;
    double dead_bytes; /* without temporaries, as far as they are known */
    double sample_bytes;
    double fall_bytes; /* a rise of this size may be garbage that waits for a collection */
} ClimbSite;

void climb_add_site(ClimbEvidence *evidence, const ClimbClock *clock, const ClimbMarks *marks, double time,
                    ClimbSite site);

/* Adds a share of another's rises, at the scales that have a bit. The variance is left as it is. */
void climb_add_share(ClimbEvidence *evidence, const ClimbEvidence *other, unsigned scales, double share);

/* A bit for each scale whose stretches reach back beyond this time. */
unsigned climb_scales_since(const ClimbClock *clock, double time);

typedef struct ClimbPlace {
    int scale;
    int mark;
} ClimbPlace;

/* The latest mark that is no later than this time, or else the earliest. */
ClimbPlace climb_find_mark(const ClimbClock *clock, double time);

bool climb_never_rose(const ClimbEvidence *evidence, int scale);
double climb_largest_rise(const ClimbEvidence *evidence);
double climb_highest_mark(const ClimbMarks *marks);

/* For what was kept where others can write. */
bool climb_clock_is_sound(const ClimbClock *clock, double time);
bool climb_marks_are_sound(const ClimbMarks *marks);

/* In bytes per second; 0 unless it climbs. */
double climb_rate(const ClimbEvidence *evidence);
