#include "stats/precedent.h"

#include <math.h>

/* A run may be this many times as large as the earlier ones, and as long. */
#define PEAK_MARGIN 1.1
#define TIME_MARGIN 3

/* Past this share of the limit, an alert would come too late if the run did not stop as they did. */
#define MAX_LIMIT_SHARE 0.9

void precedent_add(Precedent *precedent, double peak_bytes, double seconds)
{
    precedent->runs++;
    precedent->peak_bytes = fmaxf(precedent->peak_bytes, (float)peak_bytes);
    precedent->seconds = fmaxf(precedent->seconds, (float)seconds);
}

bool precedent_covers(const Precedent *precedent, double seconds, double bytes, double headroom_bytes)
{
    double safe_bytes = MAX_LIMIT_SHARE * (bytes + headroom_bytes);

    return precedent->runs > 0 && seconds <= TIME_MARGIN * precedent->seconds &&
           precedent->peak_bytes <= safe_bytes &&
           bytes <= fmin(PEAK_MARGIN * precedent->peak_bytes, safe_bytes);
}
