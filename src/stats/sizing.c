#include "stats/sizing.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>

#include "base/macros.h"
#include "base/units.h"

/* A difference must be this many times its noise to count, and a larger count aims at the second figure. */
#define LEAST_SIGNAL 4
#define GOOD_SIGNAL 50

/* ZGC counts its heap in pages of this size. */
#define MAX_STEP_BYTES (2 * MIB)

void level_sample(Level *level, double seconds, double bytes)
{
    for (size_t i = 1; i < SIZING_WINDOW; i++) {
        level->seconds[i - 1] = level->seconds[i];
        level->bytes[i - 1] = level->bytes[i];
    }
    level->seconds[SIZING_WINDOW - 1] = seconds;
    level->bytes[SIZING_WINDOW - 1] = bytes;
    level->samples++;
}

/* This stands for the level, since whatever passes through a program only adds to what it keeps. */
static double lowest(const Level *level)
{
    double bytes = INFINITY;

    for (size_t i = 0; i < SIZING_WINDOW; i++)
        bytes = fmin(bytes, level->bytes[i]);
    return bytes;
}

static double spread(const Level *level)
{
    double highest = 0;

    for (size_t i = 0; i < SIZING_WINDOW; i++)
        highest = fmax(highest, level->bytes[i]);
    return highest - lowest(level);
}

bool level_is_settled(const Level *level)
{
    return level->samples >= SIZING_WINDOW && spread(level) <= level->granule_bytes;
}

/* In bytes a second, either way. One move is a step, and moves both ways are noise. */
static double drift(const Level *level)
{
    int rises = 0, falls = 0;

    for (size_t i = 1; i < SIZING_WINDOW; i++) {
        rises += level->bytes[i] > level->bytes[i - 1];
        falls += level->bytes[i] < level->bytes[i - 1];
    }
    if (MIN(rises, falls) > 0 || MAX(rises, falls) < 2)
        return 0;
    return spread(level) / (level->seconds[SIZING_WINDOW - 1] - level->seconds[0]);
}

/* The largest power of two that divides every sample, which reveals a source that counts in coarse steps. */
static double step(const Level *level)
{
    double bytes = MAX_STEP_BYTES;

    for (size_t i = 0; i < SIZING_WINDOW; i++)
        while (bytes > 1 && fmod(level->bytes[i], bytes) != 0)
            bytes /= 2;
    return bytes;
}

Sizing sizing_compare(const Level *before, const Level *after, int count)
{
    assert(before->samples >= SIZING_WINDOW && after->samples >= SIZING_WINDOW && count > 0);

    double granule = fmax(fmax(before->granule_bytes, after->granule_bytes), fmin(step(before), step(after)));
    double drifted = fmax(drift(before), drift(after)) * (after->seconds[0] - before->seconds[0]);
    Sizing sizing = {
        .before_bytes = lowest(before),
        .after_bytes = lowest(after),
        .noise_bytes = granule + spread(before) + spread(after) + drifted,
        .bytes_per_object = NAN,
        .error_bytes = NAN,
    };
    double difference = sizing.after_bytes - sizing.before_bytes;

    if (difference < -sizing.noise_bytes) {
        sizing.verdict = SIZING_FELL;
    } else if (difference < LEAST_SIGNAL * sizing.noise_bytes) {
        sizing.verdict = SIZING_LOST_IN_NOISE;
    } else {
        sizing.verdict = SIZING_MEASURED;
        sizing.bytes_per_object = difference / count;
        sizing.error_bytes = sizing.noise_bytes / count;
    }
    return sizing;
}

double sizing_round(double bytes, int alignment)
{
    return fmax(round(bytes / alignment), 1) * alignment;
}

int sizing_smaller_count(int count)
{
    return count > 1 ? (int)((int64_t)count * 3 / 4) : 1;
}

int sizing_larger_count(const Sizing *sizing, int count)
{
    double signal = fmax((sizing->after_bytes - sizing->before_bytes) / sizing->noise_bytes, 1);
    double wanted = (double)count * GOOD_SIGNAL / signal, unit = pow(10, floor(log10(wanted)));

    return (int)fmin(ceil(wanted / unit) * unit, INT_MAX);
}
