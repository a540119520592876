/* The two clocks, in seconds. Logic takes the time as an argument; only the edges call these. */
#pragma once

#include <time.h>

static inline double clock_seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Never steps, runs on through suspend, and is the clock of the start times in /proc. */
static inline double clock_since_boot(void)
{
    return clock_seconds(CLOCK_BOOTTIME);
}

/* What to add to clock_since_boot() to get Unix time. It changes when the wall clock is set. */
static inline double clock_boot_unix_time(void)
{
    /* Being preempted between the two clocks would make every start time seem to move. */
    for (int tries = 3;; tries--) {
        double before = clock_since_boot(), offset = clock_seconds(CLOCK_REALTIME) - before;
        if (clock_since_boot() - before < 1e-3 || tries == 0)
            return offset;
    }
}
