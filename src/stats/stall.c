#include "stats/stall.h"

#include <math.h>

#define MIN_GAP_SECONDS 1
#define AVERAGE_SECONDS 10
#define LASTING_SECONDS 30

/* Reading through a full cache costs a few percent. Each level ends lower than it starts. */
#define BREWING_SHARE 0.02
#define WARNING_SHARE 0.2
#define WARNING_END_SHARE 0.1
#define CRITICAL_SHARE 0.45
#define CRITICAL_END_SHARE 0.3

static Alert judge(const Stall *stall)
{
    if (stall->lasted_seconds < LASTING_SECONDS)
        return ALERT_NONE;
    return stall->share >= (stall->alert == ALERT_CRITICAL ? CRITICAL_END_SHARE : CRITICAL_SHARE)
               ? ALERT_CRITICAL
               : ALERT_WARNING;
}

void stall_sample(Stall *stall, double time, double some_seconds, double full_seconds)
{
    double gap = time - stall->time;

    /* A cgroup that was made again counts from 0. */
    if (stall->time == 0 || !(some_seconds >= stall->some_seconds)) {
        *stall = (Stall){ isnan(some_seconds) ? 0 : time, some_seconds, full_seconds, .alert = ALERT_NONE };
        return;
    }
    if (gap < MIN_GAP_SECONDS)
        return;

    /* While only some wait, the others still work. */
    double lost =
        fmin(fmax(full_seconds - stall->full_seconds, (some_seconds - stall->some_seconds) / 2) / gap, 1);
    stall->share += (float)((lost - stall->share) * -expm1(-gap / AVERAGE_SECONDS));
    /* One long gap between readings does not show that it lasted. */
    if (stall->share < WARNING_END_SHARE)
        stall->lasted_seconds = 0;
    else if (stall->share >= WARNING_SHARE && lost >= WARNING_END_SHARE)
        stall->lasted_seconds += (float)fmin(gap, AVERAGE_SECONDS);
    stall->alert = judge(stall);
    stall->time = time;
    stall->some_seconds = some_seconds;
    stall->full_seconds = full_seconds;
}

bool stall_is_brewing(const Stall *stall)
{
    return stall->share >= BREWING_SHARE;
}

void stall_excuse(Stall *stall)
{
    stall->lasted_seconds = 0;
    stall->alert = ALERT_NONE;
}
