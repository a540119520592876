#include "stats/ladder.h"

#include <math.h>

#include "base/macros.h"

/* The past fades by a factor of e in ten days, so it halves in a week and a weekly cycle stays familiar. */
static const double MEMORY_SECONDS = 10 * 86400;

/* In this many rungs the very first step may be mostly a start-up, which would hide the run behind it. */
static const int START_UP_RUNGS = 4;

/* Thirty million years. A saved clock beyond this is damaged, and its bucket's number might overflow. */
static const double MAX_SECONDS = 1e15;

/* The number of the finest rung's bucket. */
static uint64_t bucket_at(double seconds)
{
    return (int64_t)(seconds * (1 / ladder_bucket_seconds(0)));
}

/* How much of a rung's bucket lies before the start of the finest rung's `bucket`. */
static double share_before(uint64_t bucket, int level)
{
    return (double)(bucket & ((1U << level) - 1)) / (1 << level);
}

double ladder_floor_age(const Ladder *ladder, int level)
{
    return ladder->rungs[level].span + ladder->seconds / ladder_bucket_seconds(level) -
           (double)(bucket_at(ladder->seconds) >> level);
}

void ladder_start(Ladder *ladder, double bytes)
{
    *ladder = (Ladder){ .bytes = bytes };
    for (int level = 0; level < LADDER_RUNGS; level++)
        ladder->rungs[level].low = ladder->rungs[level].high = bytes;
}

/* Holds every run against the floor of the finest bucket. */
static void check_runs(Ladder *ladder)
{
    uint64_t bucket = bucket_at(ladder->seconds);
    Slack slack = { 0 };

    for (int level = 0; level < LADDER_RUNGS; level++) {
        Rung *rung = &ladder->rungs[level];
        bool followed = level > 0 && rung_has_pace(rung - 1) && rung[-1].steps > rung->steps;

        if (rung->steps > 0)
            slack =
                rung_check(rung, ladder->rungs[0].low, share_before(bucket, level), followed ? &slack : NULL);
    }
}

/* A new bucket opens on the line between the two samples, so that floors do not depend on when samples fall.
 * Buckets without a sample are skipped: they are no evidence, and a gap costs no more than any other step. */
static void close_buckets(Ladder *ladder, double seconds, double bytes)
{
    uint64_t from = bucket_at(ladder->seconds), to = bucket_at(seconds);
    double slope = (bytes - ladder->bytes) / (seconds - ladder->seconds);

    for (int level = 0; level < LADDER_RUNGS && to >> level != from >> level; level++) {
        Rung *rung = &ladder->rungs[level];
        uint64_t span = (to >> level) - (from >> level);

        double width = ladder_bucket_seconds(level), ago = seconds - (double)(to >> level) * width;
        if (level + 1 < LADDER_RUNGS)
            rung_include(rung + 1, rung->low, rung->high);
        if (level < START_UP_RUNGS && from >> level == 2)
            rung_forget_jump(rung);
        rung_close(rung, span, MAX(bytes - slope * ago, 0), width / MEMORY_SECONDS);
    }
}

bool ladder_sample(Ladder *ladder, double elapsed_seconds, double bytes)
{
    double seconds = ladder->seconds + elapsed_seconds;
    bool closing = bucket_at(seconds) != bucket_at(ladder->seconds);

    if (closing) {
        check_runs(ladder);
        close_buckets(ladder, seconds, bytes);
    }
    rung_include(&ladder->rungs[0], bytes, bytes);
    ladder->seconds = seconds;
    ladder->bytes = bytes;
    return closing;
}

bool ladder_is_flat(const Ladder *ladder, double min_seconds, double max_seconds, double bytes_per_second)
{
    double low = INFINITY, high = 0;

    for (int level = 0; level < LADDER_RUNGS && ladder->rungs[level].span > 0; level++) {
        const Rung *rung = &ladder->rungs[level];
        double age = ladder_floor_age(ladder, level) * ladder_bucket_seconds(level);

        low = fmin(low, MIN(rung->low, rung->floor));
        high = fmax(high, MAX(rung->high, rung->peak));
        if (age >= min_seconds && age <= max_seconds && high - low < bytes_per_second * age)
            return true;
    }
    return false;
}

void ladder_transfer(Codec *codec, Ladder *ladder)
{
    codec_double(codec, &ladder->seconds);
    codec_float(codec, &ladder->bytes);
    codec_require(codec, ladder->seconds >= 0 && ladder->seconds < MAX_SECONDS && isfinite(ladder->bytes) &&
                             ladder->bytes >= 0);
    for (int level = 0; level < LADDER_RUNGS; level++)
        rung_transfer(codec, &ladder->rungs[level]);
}
