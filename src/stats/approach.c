#include "stats/approach.h"

#include <math.h>

/* Fewer are a program's start, and no pace. */
enum {
    MIN_RISES = 3
};

/* A buffer that doubles takes a step of twice the last. */
#define MARGIN 2

/* For printing the error and unwinding. */
#define EXIT_SECONDS 0.25

void approach_sample(Approach *approach, double time, double bytes)
{
    if (isnan(bytes) || time <= approach->time)
        return;
    if (approach->time > 0 && bytes > approach->bytes) {
        approach->step_bytes = fmax(bytes - approach->bytes, approach->last_step_bytes);
        approach->last_step_bytes = bytes - approach->bytes;
        approach->gap_seconds = time - (approach->rises > 0 ? approach->rise_time : approach->time);
        approach->rise_time = time;
        /* A size that goes up and down at one level approaches nothing. */
        approach->rises = bytes > approach->risen_bytes ? approach->rises + 1 : 1;
        approach->risen_bytes = bytes;
    }
    approach->time = time;
    approach->bytes = bytes;
}

bool approach_reached(const Approach *approach, double limit_bytes, double now)
{
    if (approach->rises < MIN_RISES || !(approach->risen_bytes >= limit_bytes / 2) ||
        approach->time - approach->rise_time > MARGIN * approach->gap_seconds + EXIT_SECONDS)
        return false;

    double steps = fmax((now - approach->time) / approach->gap_seconds, MARGIN);
    return approach->risen_bytes + steps * approach->step_bytes >= limit_bytes;
}
