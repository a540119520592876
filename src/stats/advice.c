#include "stats/advice.h"

#include <math.h>

#include "base/macros.h"
#include "base/units.h"

#define PEAK_MARGIN 1.15

/* It needs no more than the request for this share of its time. */
#define REQUEST_SHARE 0.9

/* Sizes are counted in steps of this share, from 1 MiB. */
#define SIZE_STEP 0.02

/* It grows if each third of the days has a mean this many times that of the third before. */
#define GROWTH_PER_THIRD 1.05

void usage_add(Usage *usage, double from_seconds, double to_seconds, double bytes)
{
    if (!(bytes > 0))
        return;
    usage->newest_seconds = usage->peak_bytes > 0 ? MIN(usage->newest_seconds, to_seconds) : to_seconds;
    usage->oldest_seconds = MAX(usage->oldest_seconds, from_seconds);
    usage->peak_bytes = MAX(usage->peak_bytes, bytes);

    float size = ceilf(logf((float)MAX(bytes / MIB, 1)) / (float)SIZE_STEP);
    usage->size_seconds[(int)MIN(size, ADVICE_SIZES - 1)] += (float)(from_seconds - to_seconds);
    for (int day = (int)MIN(MAX(to_seconds / DAY_SECONDS, 0), ADVICE_DAYS);
         day < ADVICE_DAYS && day * DAY_SECONDS < from_seconds; day++) {
        double seconds = MIN(from_seconds, (day + 1) * DAY_SECONDS) - MAX(to_seconds, day * DAY_SECONDS);

        usage->day_seconds[day] += seconds;
        usage->day_byte_seconds[day] += seconds * bytes;
    }
}

static double usual_bytes(const Usage *usage)
{
    double all = 0, below = 0;
    int size = 0;

    for (int i = 0; i < ADVICE_SIZES; i++)
        all += usage->size_seconds[i];
    while (size < ADVICE_SIZES - 1 && (below += usage->size_seconds[size]) < REQUEST_SHARE * all)
        size++;
    return fmin(MIB * exp(size * SIZE_STEP), usage->peak_bytes);
}

Advice advice_from(const Usage *usage)
{
    double means[ADVICE_DAYS], thirds[3] = { 0 };
    unsigned days = 0;

    for (int day = 0; day < ADVICE_DAYS; day++)
        if (usage->day_seconds[day] > 0)
            means[days++] = usage->day_byte_seconds[day] / usage->day_seconds[day];
    for (unsigned i = 0; i < days / 3 * 3; i++)
        thirds[i / (days / 3)] += means[i];

    return (Advice){
        .days = (unsigned)fmin(days, round((usage->oldest_seconds - usage->newest_seconds) / DAY_SECONDS)),
        .is_growing = thirds[0] > GROWTH_PER_THIRD * thirds[1] && thirds[1] > GROWTH_PER_THIRD * thirds[2],
        .limit_bytes = MIB * ceil(PEAK_MARGIN * usage->peak_bytes / MIB),
        .request_bytes = MIB * ceil(usual_bytes(usage) / MIB),
    };
}
