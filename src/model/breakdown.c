#include "model/breakdown.h"

#include <math.h>

#define PEAK_SECONDS 10
#define STEADY_PERIOD_SECONDS 150
#define GROWING_PERIOD_SECONDS (6 * HOUR_SECONDS)

double breakdown_period_seconds(const Subject *subject, double observed_seconds)
{
    return fmin(observed_seconds / 4, subject->growing ? GROWING_PERIOD_SECONDS : STEADY_PERIOD_SECONDS);
}

static float known(double bytes)
{
    return isnan(bytes) ? 0 : (float)bytes;
}

static Breakdown breakdown_from(double time, double consumption_bytes, const MemoryKinds *kinds,
                                double swap_bytes)
{
    return (Breakdown){ time,
                        known(consumption_bytes),
                        known(kinds->anon_bytes),
                        known(kinds->shmem_bytes),
                        known(kinds->kernel_bytes),
                        known(kinds->socket_bytes),
                        known(swap_bytes) };
}

void breakdowns_note_peak(Breakdowns *breakdowns, double time, double consumption_bytes,
                          const MemoryKinds *kinds, double swap_bytes)
{
    if (consumption_bytes >= breakdowns->peak.consumption_bytes ||
        time - breakdowns->peak.time > PEAK_SECONDS)
        breakdowns->peak = breakdown_from(time, consumption_bytes, kinds, swap_bytes);
}

void breakdowns_add(Breakdowns *breakdowns, const Subject *subject, const MemoryKinds *kinds,
                    double swap_bytes)
{
    const Estimator *estimator = &subject->estimator;
    Breakdown now = breakdown_from(estimator->last_time, estimator->last_bytes, kinds, swap_bytes);

    if (breakdowns->latest.time == 0) {
        breakdowns->older = breakdowns->newer = now;
    } else if (now.time - breakdowns->newer.time >=
               breakdown_period_seconds(subject, now.time - estimator->first_time)) {
        breakdowns->older = breakdowns->newer;
        breakdowns->newer = breakdowns->latest;
    }
    breakdowns->latest = now;
    breakdowns_note_peak(breakdowns, now.time, estimator->last_bytes, kinds, swap_bytes);
}

void memory_kinds_figures(const MemoryKinds *kinds, Figures *figures)
{
    figures->values[FIELD_ANON] = kinds->anon_bytes;
    figures->values[FIELD_SHMEM] = kinds->shmem_bytes;
    figures->values[FIELD_KERNEL] = kinds->kernel_bytes;
    figures->values[FIELD_SOCKET] = kinds->socket_bytes;
}
