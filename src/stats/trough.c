#include "stats/trough.h"

#include <math.h>

/* Of five to ten readings, one comes soon after a collection; a longer wait would hide a fast leak. */
#define BUCKET_SECONDS 5

double trough_sample(Trough *trough, const TroughInput *input)
{
    double age = trough->started ? input->time - trough->bucket_time : INFINITY;

    /* Shenandoah counts its first collections before it has written any size. */
    if (!trough->started && input->used_bytes == 0)
        return 0;
    if (age >= BUCKET_SECONDS) {
        trough->lows[1] = age < 2 * BUCKET_SECONDS ? trough->lows[0] : INFINITY;
        trough->lows[0] = INFINITY;
        trough->bucket_time = input->time;
    }

    double now = isnan(input->tenured_bytes) ? input->used_bytes : input->tenured_bytes;
    if (input->collections == 0) {
        trough->bytes = input->used_bytes;
    } else {
        /* Only a collection can show that more is in use. */
        bool collected = !trough->started || input->collections != trough->collections;

        trough->lows[0] = fmin(trough->lows[0], now);
        trough->bytes = !collected                    ? fmin(trough->bytes, now)
                        : isnan(input->tenured_bytes) ? fmin(trough->lows[0], trough->lows[1])
                                                      : now;
    }
    trough->collections = input->collections;
    trough->started = true;
    return trough->bytes;
}
