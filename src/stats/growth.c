#include "stats/growth.h"

#include <math.h>

#include "base/macros.h"

/* Less than this is an allocator's bookkeeping, however small the process. */
static const double MIN_RISE_BYTES = 1 << 20;
/* A run is growth once it has lasted this long and makes up this share of the floor... */
static const double LASTING_SECONDS = 1400;
static const double LASTING_SHARE = 0.05;
/* ...or sooner, if it makes up this share. */
static const double FAST_SECONDS = 140;
static const double FAST_SHARE = 0.3;

/* A run may become growth if it is even and makes up this share of the floor... */
static const double PENDING_SHARE = 0.01;
/* ...or has this many steps and the lasting share, and the open bucket is higher by this share of a step. */
static const int PENDING_STEPS = 2;
static const double PENDING_NEXT_STEP = 0.25;

/* A rise is familiar, and no growth, until it is this many times what the subject has given back before... */
static const double FAMILIAR_FALLS = 1.5;
/* ...unless the room that is left is under this share of it... */
static const double FAMILIAR_ROOM = 0.07;
/* ...or it has passed that fall by this much, with less than this share of it in room. */
static const double PASSED_FALLS = 1.15;
static const double PASSED_ROOM = 0.6;

/* A finer rung takes the lead if its run has risen this many times as far... */
static const double LEAD_RISE_RATIO = 1.2;
/* ...or this many times as fast, with less than this many times its rise in headroom. */
static const double LEAD_RATE_RATIO = 3;
static const double LEAD_ROOM = 1.5;

/* Growth that has slowed counts only for what its present rate would have added, with this much tolerance. */
static const double RATE_TOLERANCE = 1.2;
/* The rate follows the bend if that is this many standard errors from zero. Otherwise it is the mean. */
static const double BEND_ERRORS = 4;
/* It follows it no further than e to this power times the mean. */
static const double MAX_SPEED_UP = 2;

/* A rung whose run covers this share of the lead's time is a witness of the same growth. */
static const double WITNESS_SHARE = 0.3;
/* It vouches for a slowing this many standard errors below its estimate... */
static const double VOUCHED_ERRORS = 1.5;
/* ...and rules out one that is this many above. */
static const double REFUTED_ERRORS = 0.6;
/* It rules out a speeding up that is this many above. */
static const double SPEED_UP_ERRORS = 1;
/* A rung more than this many below the lead fits too short a stretch to give the mean rate. */
static const int RATE_RUNGS = 2;

/* Growth may pause for as long as it takes to cover this share of its rise plus this many spreads... */
static const double PAUSE_SHARE = 0.03;
static const double PAUSE_SPREADS = 6;
/* ...but no more than this share in all. */
static const double MAX_PAUSE_SHARE = 0.3;

double growth_room(const Growth *growth, double limit_bytes)
{
    double peak = (double)growth->floor_bytes + growth->swing_bytes, room = limit_bytes - peak;

    if (room <= 0)
        return 0;
    return growth->proportional && growth->floor_bytes > 0 ? room * growth->floor_bytes / peak : room;
}

double growth_time_to_limit(const Growth *growth, double limit_bytes)
{
    double seconds = growth_room(growth, limit_bytes) / growth->bytes_per_second;

    return growth->acceleration > 0 ? log1p(growth->acceleration * seconds) / growth->acceleration : seconds;
}

static double run_seconds(const Rung *rung, int level)
{
    return (rung->steps + 1) * ladder_bucket_seconds(level);
}

static double pause_seconds(const Rung *rung, const Pace *pace, int level)
{
    double bytes = MIN(PAUSE_SHARE * rung->rise + PAUSE_SPREADS * pace->spread, MAX_PAUSE_SHARE * rung->rise);

    return bytes / pace->mean * ladder_bucket_seconds(level);
}

/* The share by which each step exceeds the last, if that is clear. It fits warm-ups and exponential leaks. */
static double clear_gain(const Pace *pace)
{
    double least = BEND_ERRORS * pace->bend_error;

    /* Speeding up is extrapolated, and a few steps tell their own error badly, so that needs more proof. */
    if (pace->bend > 0)
        least *= pace->steps / (pace->steps - 2);
    return fabs(pace->bend) > least ? pace->bend / pace->mean : 0;
}

/* The step of the moment, `floor_age` buckets after the last floor. */
static double present_step(const Pace *pace, double floor_age)
{
    double exponent = clear_gain(pace) * (pace->steps / 2 + floor_age);

    return pace->mean * exp(MIN(exponent, MAX_SPEED_UP));
}

/* A climb as large as the earlier one is no excuse if, from where this began, it would not fit. */
static bool is_familiar(const Ladder *ladder, const Rung *rung, double rise, double room)
{
    /* The fall was measured between closed buckets, so the rise is too. */
    double closed_rise = MIN(rise, rung->rise), largest_fall = 0, largest_rise = rise;

    /* One rung may see only a part of either. */
    for (int level = 0; level < LADDER_RUNGS; level++) {
        largest_fall = MAX(largest_fall, ladder->rungs[level].fall);
        largest_rise = MAX(largest_rise, ladder->rungs[level].rise);
    }
    return closed_rise < FAMILIAR_FALLS * rung->fall && rung->fall < PASSED_FALLS * (largest_rise + room) &&
           room > (closed_rise > PASSED_FALLS * largest_fall ? PASSED_ROOM : FAMILIAR_ROOM) * rise;
}

/* The growth that one rung sees, if any. */
static bool rung_growth(const Ladder *ladder, int level, double limit_bytes, Growth *ret_growth)
{
    const Rung *rung = &ladder->rungs[level];

    if (!rung_is_rising(rung))
        return false;

    Pace pace = rung_pace(rung);
    double width = ladder_bucket_seconds(level), age = ladder_floor_age(ladder, level);
    double step = MIN(present_step(&pace, age), pace.mean);
    double floor = MIN(rung->floor + step * age, ladder->bytes), seconds = run_seconds(rung, level);
    double rise = MIN(floor - MAX(rung->floor - rung->rise, 0), RATE_TOLERANCE * step * (rung->steps + age));
    bool lasting = seconds >= LASTING_SECONDS;

    if (rise < MIN_RISE_BYTES || seconds < FAST_SECONDS ||
        rise < (lasting ? LASTING_SHARE : FAST_SHARE) * floor)
        return false;
    if (is_familiar(ladder, rung, rise, limit_bytes - floor))
        return false;

    *ret_growth = (Growth){
        .bytes_per_second = step / width,
        .start_bytes = floor - rise,
        .floor_bytes = floor,
        .swing_bytes = rung_peaks(rung) == PEAKS_PINNED ? 0 : rung->swing,
        .pause_seconds = pause_seconds(rung, &pace, level),
        .lasting = lasting,
        .proportional = rung_peaks(rung) == PEAKS_SPREADING,
    };
    return true;
}

static bool takes_lead(const Growth *growth, const Growth *lead, double headroom_bytes)
{
    return growth_rise(growth) > LEAD_RISE_RATIO * growth_rise(lead) ||
           (growth->bytes_per_second > LEAD_RATE_RATIO * lead->bytes_per_second &&
            headroom_bytes < LEAD_ROOM * growth_rise(growth));
}

/* One tooth of a saw may rise as far as the leak under it, but not for as long. */
static bool is_witness(const Ladder *ladder, int level, int lead_level)
{
    const Rung *rung = &ladder->rungs[level], *lead = &ladder->rungs[lead_level];

    return rung_has_pace(rung) && run_seconds(rung, level) >= WITNESS_SHARE * run_seconds(lead, lead_level) &&
           rung_pace(rung).mean > 0;
}

static void adopt_rate(const Ladder *ladder, int level, Growth *growth)
{
    const Rung *rung = &ladder->rungs[level];
    Pace pace = rung_pace(rung);
    double width = ladder_bucket_seconds(level), age = ladder_floor_age(ladder, level);
    double step = present_step(&pace, age);
    double floor = MIN(rung->floor + step * age, ladder->bytes - rung->swing);

    growth->bytes_per_second = step / width;
    growth->acceleration = MAX(clear_gain(&pace), 0) / width;
    growth->floor_bytes = MAX(growth->floor_bytes, floor);
}

/* The finest witness that sees a clear bend knows the present rate best. One that is coarser than the lead is
 * not believed if it sees a slowing, which may be that of a warm-up long ago. Without a bend, the most
 * precise wins. */
static int choose_rate(const Ladder *ladder, int lead_level)
{
    double least_error = INFINITY;
    int best_level = lead_level;

    for (int level = 0; level < LADDER_RUNGS; level++) {
        if (!is_witness(ladder, level, lead_level) || !rung_is_rising(&ladder->rungs[level]))
            continue;

        Pace pace = rung_pace(&ladder->rungs[level]);
        double gain = clear_gain(&pace), error = pace.mean_error / pace.mean;

        if (gain > 0 || (gain < 0 && level <= lead_level))
            return level;
        if (level <= lead_level && level >= lead_level - RATE_RUNGS && error < least_error) {
            least_error = error;
            best_level = level;
        }
    }
    return best_level;
}

/* Coarse witnesses see a slowing through more noise. Fine ones know the more recent past, so they overrule
 * them: a leak that outlasts a warm-up has stopped slowing. */
static void ask_witnesses(const Ladder *ladder, int lead_level, double limit_bytes, Growth *growth)
{
    double decay = 0, most = INFINITY; /* the share of its rate that the growth loses each second */

    for (int level = 0; level < LADDER_RUNGS; level++) {
        const Rung *rung = &ladder->rungs[level];

        if (!is_witness(ladder, level, lead_level))
            continue;

        Pace pace = rung_pace(rung);
        double scale = 1 / (pace.mean * ladder_bucket_seconds(level));
        double vouched = (-pace.bend - VOUCHED_ERRORS * pace.bend_error) * scale;

        decay = MAX(decay, MIN(vouched, most));
        most = MIN(most, (-pace.bend + REFUTED_ERRORS * pace.bend_error) * scale);
        growth->pause_seconds = MIN(growth->pause_seconds, pause_seconds(rung, &pace, level));
        growth->acceleration =
            MAX(MIN(growth->acceleration, (pace.bend + SPEED_UP_ERRORS * pace.bend_error) * scale), 0);
        /* A coarse bucket hides as much of a swing as the floor rises meanwhile. */
        if (level < lead_level && growth->swing_bytes > 0 && rung_peaks(rung) != PEAKS_PINNED)
            growth->swing_bytes = MAX(growth->swing_bytes, rung->swing);
    }
    growth->levelling = decay > 0 && growth->bytes_per_second / decay < growth_room(growth, limit_bytes);
}

Growth growth_find(const Ladder *ladder, double headroom_bytes)
{
    double limit_bytes = ladder->bytes + headroom_bytes;
    Growth lead = { 0 }, growth;
    int lead_level = 0;

    for (int level = LADDER_RUNGS - 1; level >= 0; level--)
        if (rung_growth(ladder, level, limit_bytes, &growth) && takes_lead(&growth, &lead, headroom_bytes)) {
            lead = growth;
            lead_level = level;
        }
    if (growth_exists(&lead)) {
        adopt_rate(ladder, choose_rate(ladder, lead_level), &lead);
        ask_witnesses(ladder, lead_level, limit_bytes, &lead);
    }
    return lead;
}

bool growth_is_pending(const Ladder *ladder)
{
    for (const Rung *rung = ladder->rungs; rung < ladder->rungs + LADDER_RUNGS; rung++) {
        if (rung->steps < PENDING_STEPS || rung->stalled || rung->rise < MIN_RISE_BYTES ||
            rung->rise < FAMILIAR_FALLS * rung->fall)
            continue;
        /* One rise across the end of a bucket makes two steps, but no third. */
        bool goes_on = rung->low - rung->floor > PENDING_NEXT_STEP * rung->rise / rung->steps;

        if (rung_is_rising(rung) ? rung->rise >= PENDING_SHARE * rung->floor
                                 : goes_on && rung->rise >= LASTING_SHARE * rung->floor)
            return true;
    }
    return false;
}

void growth_transfer(Codec *codec, Growth *growth)
{
    float *amounts[] = { &growth->bytes_per_second, &growth->acceleration, &growth->start_bytes,
                         &growth->floor_bytes,      &growth->swing_bytes,  &growth->pause_seconds };

    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        codec_float(codec, amounts[i]);
        codec_require(codec, isfinite(*amounts[i]) && *amounts[i] >= 0);
    }
    codec_bool(codec, &growth->lasting);
    codec_bool(codec, &growth->levelling);
    codec_bool(codec, &growth->proportional);
}
