#include "stats/fill.h"

#include <math.h>
#include <string.h>

#define BUCKET_SECONDS 10

/* Shares of the limit: a new high, and a fall that ends the run. */
#define STEP_SHARE 0.02
#define FALL_SHARE 0.08

/* As in the forecast: critical at 70% of the way, if the rise is this share of the whole. */
#define CRITICAL_WAY 0.7
#define CRITICAL_SHARE 0.3

/* The verdict ends when this many steps have failed to come, unless there is no room left for one. */
#define PATIENCE_STEPS 3
#define MIN_PATIENCE_SECONDS 90
#define BRINK_SHARE 0.9

static void close_bucket(Fill *fill, const FillInput *input)
{
    FillMark mark = { input->time, fill->bucket.bytes };
    double rise = mark.bytes - fill->marks[0].bytes;

    if (isnan(mark.bytes))
        return;
    if (fill->count > 0 && rise < -FALL_SHARE * input->limit_bytes) {
        fill->count = 0;
        fill->start_bytes = mark.bytes;
    }
    if (fill->count == 0 || rise >= STEP_SHARE * input->limit_bytes) {
        memmove(fill->marks + 1, fill->marks, FILL_STEPS * sizeof *fill->marks);
        fill->marks[0] = mark;
        fill->count += fill->count <= FILL_STEPS;
    }
}

void fill_sample(Fill *fill, const FillInput *input)
{
    if (!fill->started)
        *fill = (Fill){ true, input->bytes, .bucket = { input->time, NAN } };
    if (input->time - fill->bucket.time >= BUCKET_SECONDS) {
        close_bucket(fill, input);
        fill->bucket = (FillMark){ input->time, NAN };
    }
    fill->start_bytes = fmin(fill->start_bytes, input->bytes);
    fill->bucket.bytes = fmin(fill->bucket.bytes, input->proven_bytes);
}

void fill_revise(const Fill *fill, const FillInput *latest, Outlook *outlook)
{
    const FillMark *newest = &fill->marks[0], *oldest = &fill->marks[FILL_STEPS];
    double rise = newest->bytes - fill->start_bytes, seconds = newest->time - oldest->time;
    double patience = fmax(PATIENCE_STEPS * seconds / FILL_STEPS, MIN_PATIENCE_SECONDS);
    bool stopped = latest->time - newest->time > patience;

    if (fill->count <= FILL_STEPS || isnan(latest->limit_bytes) ||
        rise < CRITICAL_WAY * (latest->limit_bytes - fill->start_bytes) ||
        rise < CRITICAL_SHARE * newest->bytes ||
        (stopped && latest->proven_bytes < BRINK_SHARE * latest->limit_bytes))
        return;
    outlook->alert = ALERT_CRITICAL;
    if (outlook->trend == TREND_GROWING)
        return;
    outlook->trend = TREND_GROWING;
    outlook->growth_bytes_per_second = stopped ? 0 : (newest->bytes - oldest->bytes) / seconds;
    outlook->time_to_limit_seconds =
        stopped ? NAN
                : fmax(latest->limit_bytes - latest->proven_bytes, 0) / outlook->growth_bytes_per_second;
}
