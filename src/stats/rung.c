#include "stats/rung.h"

#include <math.h>

#include "base/macros.h"

/* Fewer steps than this rise evenly by chance too often. */
static const double MIN_STEPS = 4;
/* The line is a least-squares fit up to this many steps. From then on the older ones fade. */
static const double FITTED_STEPS = 16;
/* A step this many times larger or smaller than the mean has another cause, and starts a new run. */
static const double STEP_RATIO = 6;
/* The mean step must be this many standard errors above zero. */
static const double MIN_SIGNIFICANCE = 5;
/* A run has stalled when consumption is behind it by this many spreads plus this share of its rise. */
static const double STALL_SPREADS = 3;
static const double STALL_SHARE = 0.04;
/* The bucket in which a run stalls and the next must close before the floors can show whether it goes on. */
static const double STALL_BUCKETS = 2;
/* A peak stood still if it moved by less than this share of the floor's step. */
static const double PINNED_SHARE = 0.3;
/* The top is pinned once it stood still this many times more often than not. The count stops at twice that.
 */
static const double PINNED_STEPS = 2;
/* A rise in fewer steps than this is a jump. Giving it back says nothing about gradual growth. */
static const double CLIMB_STEPS = 3;
/* Noise cuts a climb into several runs, so a fall may be this many times the largest of them. */
static const double FALL_PER_CLIMB = 3;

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
    rung->steps = rung->stalled = rung->pinned = 0;
}

/* Recursive least squares for evenly spaced points, which needs no sums. */
static void fit_step(Rung *rung, double step)
{
    rung->steps += rung->steps < UINT8_MAX;

    double n = fitted_steps(rung), surprise = step - (rung->step + rung->bend);
    double gain = 2 * (2 * n - 1) / (n * (n + 1)), variance = (double)rung->scatter * rung->scatter;

    rung->step += rung->bend + gain * surprise;
    if (n >= 2)
        rung->bend += 6 / (n * (n + 1)) * surprise;
    if (n >= 3)
        rung->scatter = sqrt(variance + ((1 - gain) * surprise * surprise - variance) / (n - 2));
}

static void extend_run(Rung *rung)
{
    double rise = (double)rung->low - rung->floor, step = rise / rung->span, mean = mean_step(rung);

    if (step <= 0 || step > STEP_RATIO * mean || step < mean / STEP_RATIO)
        end_run(rung);
    if (step <= 0)
        return;

    fit_step(rung, step);
    rung->rise += rise;
    rung->swing = MAX(rung->swing, rung->high - rung->low - MAX(step, mean));
    rung->stalled -= rung->stalled > 0;
    if (fabsf(rung->high - rung->peak) < PINNED_SHARE * rise)
        rung->pinned += rung->pinned < 2 * PINNED_STEPS;
    else
        rung->pinned -= rung->pinned > 0;
}

/* Under a byte is nothing, which also keeps slow subnormal numbers away. */
static double fade(double bytes, double fading)
{
    return bytes < 1 ? 0 : bytes * (1 - fading);
}

static void remember(Rung *rung, double fading)
{
    double drawdown = fade(rung->summit - rung->low, fading);

    rung->summit = rung->low + drawdown;
    rung->climb = MAX(fade(rung->climb, fading), rung->steps >= CLIMB_STEPS ? rung->rise : 0);
    rung->fall = MAX(fade(rung->fall, fading), MIN(drawdown, FALL_PER_CLIMB * rung->climb));
}

void rung_close(Rung *rung, uint64_t span, double bytes, double fading)
{
    if (rung->span > 0)
        extend_run(rung);
    /* The fall is judged by the climbs that came before it, not by the run that recovers from it. */
    remember(rung, fading);
    rung->floor = rung->low;
    rung->peak = rung->high;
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

    return (Pace){ .mean = mean_step(rung),
                   .mean_error = spread / sqrt(n),
                   .spread = spread,
                   .bend_error = scatter / sqrt(squares),
                   .age = n / 2 };
}

void rung_check(Rung *rung, double bytes, double buckets)
{
    if (rung->steps < MIN_STEPS)
        return;

    Pace pace = rung_pace(rung);
    double expected = MIN(pace.mean, rung->step) * (rung->span + buckets);
    double slack = STALL_SPREADS * pace.spread + STALL_SHARE * rung->rise;

    if (bytes - rung->floor <= MAX(expected - slack, 0))
        rung->stalled = STALL_BUCKETS;
}

bool rung_is_rising(const Rung *rung)
{
    if (rung->steps < MIN_STEPS || rung->stalled)
        return false;

    Pace pace = rung_pace(rung);
    return pace.mean > MIN_SIGNIFICANCE * pace.mean_error;
}

bool rung_is_pinned(const Rung *rung)
{
    return rung->pinned >= PINNED_STEPS;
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
    codec_u8(codec, &rung->pinned);
    codec_require(codec, isfinite(rung->step) && isfinite(rung->bend) && rung->low <= rung->high &&
                             rung->stalled <= STALL_BUCKETS && rung->pinned <= 2 * PINNED_STEPS);
}
