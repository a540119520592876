#include "stats/ladder.h"

#include <math.h>

#include "base/macros.h"

/* The top rung's bucket is a day, so that a daily cycle leaves its floors alone. */
#define BUCKET_SECONDS (86400.0 / (1 << (LADDER_RUNGS - 1)))
/* The past fades by a factor of e in ten days, so it halves in a week and a weekly cycle stays familiar. */
static const double MEMORY_SECONDS = 10 * 86400;

/* Less than this is an allocator's bookkeeping, however small the process. */
static const double MIN_RISE_BYTES = 1 << 20;
/* A run is growth once it has lifted the floor by this share over this long... */
static const double SLOW_SHARE = 0.05;
static const double SLOW_SECONDS = 1000;
/* ...or by this share over this long. */
static const double FAST_SHARE = 0.3;
static const double FAST_SECONDS = 140;
/* A rise is familiar until it is this many times what the subject has given back. */
static const double FAMILIAR_FALLS = 1.5;

/* A finer rung takes the lead if its run has risen this many times as far, or this many times as fast. */
static const double LEAD_RISE_RATIO = 1.2;
static const double LEAD_RATE_RATIO = 3;
/* Finer rungs that have followed this share of the lead's rise see the same growth, and see it sooner. */
static const double WITNESS_SHARE = 0.5;
/* A bend is believed to lie within this many standard errors of its estimate. */
static const double BEND_ERRORS = 2;
/* Growth counts as speeding up if the bend is this many standard errors above zero. */
static const double ACCELERATION_ERRORS = 4;

static double bucket_seconds(int level)
{
    return BUCKET_SECONDS * (1 << level);
}

static uint64_t bucket_at(double seconds)
{
    return (int64_t)(seconds * (1 / BUCKET_SECONDS));
}

/* How much of the bucket that is open at `seconds` has passed. */
static double bucket_share(double seconds, int level)
{
    return seconds / bucket_seconds(level) - (double)(bucket_at(seconds) >> level);
}

void ladder_start(Ladder *ladder, double bytes)
{
    *ladder = (Ladder){ .bytes = bytes };
    for (int level = 0; level < LADDER_RUNGS; level++)
        ladder->rungs[level].low = ladder->rungs[level].high = bytes;
}

/* A new bucket opens on the line between the two samples, so that floors do not depend on when samples fall.
 * Buckets without a sample are skipped: they are no evidence, and a gap costs no more than any other step. */
static void close_buckets(Ladder *ladder, double seconds, double bytes)
{
    uint64_t from = bucket_at(ladder->seconds), to = bucket_at(seconds);
    double slope = (bytes - ladder->bytes) / (seconds - ladder->seconds);
    double lowest = ladder->rungs[0].low, opened = (double)from * BUCKET_SECONDS;

    for (int level = 0; level < LADDER_RUNGS; level++) {
        Rung *rung = &ladder->rungs[level];
        uint64_t span = (to >> level) - (from >> level);

        if (rung->steps > 0)
            rung_check(rung, lowest, opened / bucket_seconds(level) - (double)(from >> level));
        if (span == 0)
            continue;

        double width = bucket_seconds(level), ago = seconds - (double)(to >> level) * width;
        if (level + 1 < LADDER_RUNGS)
            rung_include(rung + 1, rung->low, rung->high);
        rung_close(rung, span, MAX(bytes - slope * ago, 0), width / MEMORY_SECONDS);
    }
}

bool ladder_sample(Ladder *ladder, double elapsed_seconds, double bytes)
{
    double seconds = ladder->seconds + elapsed_seconds;
    bool closing = bucket_at(seconds) != bucket_at(ladder->seconds);

    if (closing)
        close_buckets(ladder, seconds, bytes);
    rung_include(&ladder->rungs[0], bytes, bytes);
    ladder->seconds = seconds;
    ladder->bytes = bytes;
    return closing;
}

/* The growth that one rung sees, at the mean rate of its run. */
static bool rung_growth(const Ladder *ladder, int level, Growth *ret_growth)
{
    const Rung *rung = &ladder->rungs[level];

    if (!rung_is_rising(rung))
        return false;

    double step = rung_pace(rung).mean, width = bucket_seconds(level);
    double buckets = rung->span + bucket_share(ladder->seconds, level);
    double floor = MIN(rung->floor + step * buckets, ladder->bytes), start = rung->floor - rung->rise;
    double rise = floor - start, seconds = (rung->steps + 1) * width;

    if (rise < MIN_RISE_BYTES || seconds < FAST_SECONDS ||
        rise < (seconds < SLOW_SECONDS ? FAST_SHARE : SLOW_SHARE) * floor)
        return false;

    *ret_growth = (Growth){
        .bytes_per_second = step / width,
        .seconds = seconds,
        .start_bytes = MAX(start, 0),
        .floor_bytes = floor,
        .swing_bytes = rung_is_pinned(rung) ? 0 : rung->swing,
        .familiar = rise < FAMILIAR_FALLS * rung->fall,
    };
    return true;
}

static double growth_rise(const Growth *growth)
{
    return growth->floor_bytes - growth->start_bytes;
}

static bool takes_lead(const Growth *growth, const Growth *lead)
{
    if (growth->familiar != lead->familiar)
        return lead->familiar;
    return growth_rise(growth) > LEAD_RISE_RATIO * growth_rise(lead) ||
           growth->bytes_per_second > LEAD_RATE_RATIO * lead->bytes_per_second;
}

/* How much further a run goes if its steps keep shrinking by the same share. */
static double reach(const Pace *pace, double bend, double buckets)
{
    double decay = -bend / pace->mean;

    return decay > 0 ? pace->mean * exp(-decay * (pace->age + buckets)) / decay : INFINITY;
}

/* Asks the witnesses, finest first, whether the growth is slowing or speeding up. */
static void judge_bend(const Ladder *ladder, int lead, double room, Growth *growth)
{
    for (int level = 0; level <= lead; level++) {
        const Rung *rung = &ladder->rungs[level];

        if (!rung_is_rising(rung) || rung->rise < WITNESS_SHARE * ladder->rungs[lead].rise)
            continue;

        Pace pace = rung_pace(rung);
        double buckets = rung->span + bucket_share(ladder->seconds, level),
               doubt = BEND_ERRORS * pace.bend_error;

        if (rung->bend > ACCELERATION_ERRORS * pace.bend_error) {
            growth->bytes_per_second = (rung->step + rung->bend * (buckets + 0.5)) / bucket_seconds(level);
            growth->acceleration = rung->bend / pace.mean / bucket_seconds(level);
            return;
        }
        growth->levelling = reach(&pace, rung->bend + doubt, buckets) < room;
        if (growth->levelling || reach(&pace, rung->bend - doubt, buckets) > room)
            return;
    }
}

Growth ladder_growth(const Ladder *ladder, double headroom_bytes)
{
    Growth lead = { 0 }, growth;
    int lead_level = -1;

    for (int level = LADDER_RUNGS - 1; level >= 0; level--)
        if (rung_growth(ladder, level, &growth) && (lead_level < 0 || takes_lead(&growth, &lead))) {
            lead = growth;
            lead_level = level;
        }
    if (lead_level >= 0)
        judge_bend(ladder, lead_level, ladder->bytes + headroom_bytes - lead.floor_bytes - lead.swing_bytes,
                   &lead);
    return lead;
}

void ladder_transfer(Codec *codec, Ladder *ladder)
{
    codec_double(codec, &ladder->seconds);
    codec_float(codec, &ladder->bytes);
    codec_require(codec, ladder->seconds >= 0 && ladder->seconds < 1e15 && isfinite(ladder->bytes) &&
                             ladder->bytes >= 0);
    for (int level = 0; level < LADDER_RUNGS; level++)
        rung_transfer(codec, &ladder->rungs[level]);
}
