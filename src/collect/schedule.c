#include "collect/schedule.h"

#include <math.h>

#include "base/units.h"

/* A refresh costs about 20 reads of statm, so a host gets this many a second, until the rotation would
 * take longer than the maximum. */
#define REFRESHES_PER_SECOND 20
#define MAX_ROTATION_SECONDS 120

/* Beyond this many subjects the rate falls, as it would otherwise cost as much as all their idle polls. */
#define CROWD 400

/* A process settles its name, user and cgroup early, so it is refreshed at ages that grow by this factor. */
#define YOUTH_FACTOR 4

/* Waking 10,000 idle processes for every ripple would undo their back-off, so on a crowded host a rise must
 * be larger, or a real share of the room that is left. */
#define SURGE_BYTES (8 * MIB)
#define SURGE_BYTES_PER_PROCESS (32 * KIB)
#define SURGE_SHARE_OF_HEADROOM (1.0 / 32)

unsigned schedule_max_stride(const Settings *settings)
{
    /* The margin keeps 0.3 / 0.1 from rounding down to 2. */
    return (unsigned)(settings->max_interval_seconds / settings->interval_seconds + 1e-6);
}

unsigned schedule_next_stride(unsigned stride, unsigned max_stride, bool changed)
{
    return changed ? 1 : MIN(2 * stride, max_stride);
}

double schedule_refresh_delay(const Settings *settings, size_t population, double age_seconds, unsigned phase)
{
    double rate = REFRESHES_PER_SECOND / fmax((double)population / CROWD, 1);
    double rotation =
        fmax(fmin((double)population / rate, MAX_ROTATION_SECONDS), settings->max_interval_seconds);
    double spread = 1 - (phase % 64) / 256.0; /* so that those born together drift apart */

    return fmin(rotation, fmax(age_seconds, 0) * (YOUTH_FACTOR - 1)) * spread;
}

bool schedule_is_surge(double rise_bytes, double headroom_bytes, size_t processes)
{
    return rise_bytes >= fmax(SURGE_BYTES, fmin((double)processes * SURGE_BYTES_PER_PROCESS,
                                                headroom_bytes * SURGE_SHARE_OF_HEADROOM));
}
