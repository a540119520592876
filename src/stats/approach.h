/* The latest rises of a size, which tell after an exit whether the next would have reached a limit. Start
 * from
 * `{ 0 }`. */
#pragma once

#include <stdbool.h>

typedef struct Approach {
    double time; /* of the latest reading */
    double bytes;
    double rise_time;
    double risen_bytes; /* the size after the latest rise */
    double step_bytes;  /* the larger of the latest two */
    double last_step_bytes;
    double gap_seconds; /* between those */
    unsigned rises;
} Approach;

/* NAN is skipped. */
void approach_sample(Approach *approach, double time, double bytes);

/* Whether it was still rising when it was last read, and fast enough to be at the limit by `now`. */
bool approach_reached(const Approach *approach, double limit_bytes, double now);
