#include "stats/rung.h"

#include <math.h>

#include "base/macros.h"

/* The line is a least-squares fit up to this many steps. From then on the older ones fade. */
static const int FITTED_STEPS = 16;
/* A step this many times larger or smaller than the mean has another cause, and starts a new run. */
static const double STEP_RATIO = 6;
/* A first step this many times the second held a jump. */
static const double JUMP_RATIO = 2;
/* A run of this many steps may rest for a bucket. */
static const int TREAD_STEPS = 2;
/* The mean step must be this many standard errors above zero. */
static const double MIN_SIGNIFICANCE = 4;
/* A run has stalled when consumption is behind it by this many spreads plus this share of its rise. */
static const double STALL_SPREADS = 3;
static const double STALL_SHARE = 0.04;
/* However much the steps vary, it has stalled when it is this many of them behind. */
static const double STALL_STEPS = 2.5;
/* Chance adds up with the square root of time, and each rung spans twice the time of the one below. */
static const double CHANCE_PER_RUNG = 1.5;
/* The bucket in which a run stalls and the next must close before the floors can show whether it goes on. */
static const int STALL_BUCKETS = 2;
/* A peak stood still if it moved by less than this share of the floor's step. */
static const double PINNED_SHARE = 0.3;
/* It spread if it rose by between these multiples of the step. More than that is a burst. */
static const double MIN_SPREADING = 1.3;
static const double MAX_SPREADING = 4;
/* It takes this many more votes for than against to believe each. The count stops at the third figure. */
static const int PINNED_VOTES = 2;
static const int SPREADING_VOTES = 4;
static const int MAX_VOTES = 8;
/* A rise in fewer steps than this is a jump. Giving it back says nothing about gradual growth. */
static const int CLIMB_STEPS = 3;
/* Noise cuts a climb into several runs, so a fall may be this many times the largest of them. */
static const double FALL_PER_CLIMB = 3;
/* A gradual fall counts without a climb: each bucket may multiply it by this, or begin it with this share. */
static const double FALL_GROWTH = 3;
static const double FALL_START_SHARE = 0.02;

static double fitted_steps(const Rung *rung)
{
    return MIN(rung->steps, FITTED_STEPS);
}

static double mean_step(const Rung *rung)
{
    return rung->step - rung->bend * (fitted_steps(rung) - 1) / 2;
}

static void end_run(Rung *rung)
{
    rung->rise = rung->step = rung->bend = rung->scatter = rung->swing = 0;
    rung->steps = rung->stalled = 0;
    rung->peaks = 0;
}

/* Recursive least squares for evenly spaced points, which needs no sums. */
static void fit_step(Rung *rung, double step)
{
    rung->steps += rung->steps < UINT8_MAX;

    double n = fitted_steps(rung), expected = rung->step + (double)rung->bend * rung->span,
           surprise = step - expected;
    double gain = 2 * (2 * n - 1) / (n * (n + 1)), variance = (double)rung->scatter * rung->scatter;

    rung->step = expected + gain * surprise;
    if (n >= 2)
        rung->bend += 6 / (n * (n + 1)) * surprise / rung->span;
    if (n >= 3)
        rung->scatter = sqrt(variance + ((1 - gain) * surprise * surprise - variance) / (n - 2));
}

/* `ratio` is the peak's step over the floor's. */
static void vote_on_peaks(Rung *rung, double ratio)
{
    int target = 0;

    if (fabs(ratio) < PINNED_SHARE)
        target = -MAX_VOTES;
    else if (ratio > MIN_SPREADING && ratio < MAX_SPREADING)
        target = MAX_VOTES;
    rung->peaks += (target > rung->peaks) - (target < rung->peaks);
}

/* `bytes` is the consumption as the bucket closes. */
static void extend_run(Rung *rung, double bytes)
{
    double rise = (double)rung->low - rung->floor, step = rise / rung->span, mean = mean_step(rung);

    if (step <= 0 || step > STEP_RATIO * mean || step < mean / STEP_RATIO)
        end_run(rung);
    if (step <= 0)
        return;

    fit_step(rung, step);
    /* Once the count is full, old steps leave the rise as new ones enter. */
    rung->rise += rise - (rung->steps == UINT8_MAX ? rung->rise / UINT8_MAX : 0);
    /* Only what was given back is swing. The peak before the run is no part of it. */
    rung->swing = MAX(rung->swing, rung->high - MAX(bytes, rung->low + step));
    if (rung->steps > 1)
        rung->swing = MAX(rung->swing, rung->peak - rung->low);
    rung->stalled -= rung->stalled > 0;
    vote_on_peaks(rung, (rung->high - rung->peak) / rise);
}

/* Under a byte is nothing, which also keeps slow subnormal numbers away. */
static double fade(double bytes, double fading)
{
    return bytes < 1 ? 0 : bytes * (1 - fading);
}

static void remember(Rung *rung, double fading)
{
    rung->climb = MAX(fade(rung->climb, fading), rung->steps >= CLIMB_STEPS ? rung->rise : 0);

    double gradual = FALL_GROWTH * (rung->summit - rung->floor) + FALL_START_SHARE * rung->low;
    double drawdown = MIN(fade(rung->summit - rung->low, fading), MAX(gradual, FALL_PER_CLIMB * rung->climb));

    rung->summit = rung->low + drawdown;
    rung->fall = MAX(fade(rung->fall, fading), drawdown);
}

/* Heaps grow in stairs, so a run survives a single bucket on the same tread. It counts as part of the next
 * step. */
static bool is_tread(const Rung *rung)
{
    return rung->span == 1 && rung->steps >= TREAD_STEPS &&
           fabsf(rung->low - rung->floor) < mean_step(rung) / STEP_RATIO;
}

void rung_forget_jump(Rung *rung)
{
    if (rung->steps == 1 && rung->step > JUMP_RATIO * (rung->low - rung->floor))
        end_run(rung);
}

void rung_close(Rung *rung, uint64_t span, double bytes, double fading)
{
    if (is_tread(rung)) {
        span++;
    } else {
        if (rung->span > 0)
            extend_run(rung, bytes);
        remember(rung, fading);
        rung->floor = rung->low;
        rung->peak = rung->high;
    }
    rung->low = rung->high = bytes;
    rung->span = span <= UINT8_MAX ? span : 0;
    if (rung->span == 0)
        end_run(rung);
}

Pace rung_pace(const Rung *rung)
{
    double n = fitted_steps(rung), scatter = rung->scatter, bend = rung->bend;
    double squares = n * (n * n - 1) / 12; /* of the steps' distances from their middle */
    double spread = sqrt((scatter * scatter * (n - 2) + bend * bend * squares) / (n - 1));

    return (Pace){ .steps = n,
                   .mean = mean_step(rung),
                   .mean_error = spread / sqrt(n),
                   .spread = spread,
                   .bend = bend,
                   .bend_error = scatter / sqrt(squares) };
}

Slack rung_check(Rung *rung, double bytes, double buckets, const Slack *finer)
{
    double step = MIN(mean_step(rung), MAX(rung->step, 0));
    double spread = rung->steps >= 2 ? rung_pace(rung).spread : step;
    Slack slack = { .chance = STALL_SPREADS * spread, .phase = MIN(rung->swing, step) };

    if (finer) {
        slack.chance = MIN(slack.chance, CHANCE_PER_RUNG * finer->chance);
        slack.phase = MIN(slack.phase, finer->phase);
    }

    double lag = rung->floor + step * (rung->span + buckets) - slack.phase - bytes;
    bool fallen = bytes < rung->floor - step / STEP_RATIO;

    if (fallen || lag > MIN(slack.chance + STALL_SHARE * rung->rise, STALL_STEPS * step))
        rung->stalled = STALL_BUCKETS;
    return slack;
}

bool rung_is_rising(const Rung *rung)
{
    if (!rung_has_pace(rung) || rung->stalled)
        return false;

    Pace pace = rung_pace(rung);
    return pace.mean > MIN_SIGNIFICANCE * pace.mean_error;
}

Peaks rung_peaks(const Rung *rung)
{
    if (rung->peaks <= -PINNED_VOTES)
        return PEAKS_PINNED;
    return rung->peaks >= SPREADING_VOTES ? PEAKS_SPREADING : PEAKS_FOLLOWING;
}

void rung_transfer(Codec *codec, Rung *rung)
{
    float *amounts[] = { &rung->low,     &rung->high,  &rung->floor,  &rung->peak,  &rung->rise,
                         &rung->scatter, &rung->swing, &rung->summit, &rung->climb, &rung->fall };

    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        codec_float(codec, amounts[i]);
        codec_require(codec, isfinite(*amounts[i]) && *amounts[i] >= 0);
    }
    codec_float(codec, &rung->step);
    codec_float(codec, &rung->bend);
    codec_u8(codec, &rung->steps);
    codec_u8(codec, &rung->span);
    codec_u8(codec, &rung->stalled);
    codec_u8(codec, (uint8_t *)&rung->peaks);
    codec_require(codec, isfinite(rung->step) && isfinite(rung->bend) && rung->low <= rung->high &&
                             rung->stalled <= STALL_BUCKETS && abs(rung->peaks) <= MAX_VOTES);
}
