#include "agent/common/sampler.h"

#include "wire/table.h"

#define LOG_OF_2 0.6931471805599453

/* Beyond this many means, the chance of being sampled is 1 to a double's precision. */
enum {
    CERTAIN_MEANS = 37
};

/* SplitMix64 */
uint64_t sampler_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* -log(odd / 2^53), to 1e-9. The mantissa m is in [1, 2), and log(m) = 2 artanh((m - 1) / (m + 1)). */
static double negative_log(uint64_t odd)
{
    int exponent = 63 - __builtin_clzll(odd);
    double mantissa = (double)odd / (double)(UINT64_C(1) << exponent);
    double ratio = (mantissa - 1) / (mantissa + 1), sum = 0;

    for (int power = 17; power > 0; power -= 2)
        sum = sum * ratio * ratio + 1.0 / power;
    return (53 - exponent) * LOG_OF_2 - 2 * ratio * sum;
}

uint64_t sampler_distance(uint64_t *state, uint64_t mean_bytes)
{
    if (mean_bytes == 0)
        return 0;

    /* Rounded up, it is at most n with the chance 1 - e^(-n / mean), exactly, for every whole n. */
    return (uint64_t)(negative_log(sampler_random(state) >> 11 | 1) * (double)mean_bytes) + 1;
}

/* 1 - e^-x, by a series for a small x and then by doubling, neither of which cancels digits. */
static double chance_of_sample(double means)
{
    unsigned halvings = 0;
    double chance = 0;

    for (; means > 0.0625; halvings++)
        means /= 2;
    for (int term = 6; term > 0; term--)
        chance = means / term * (1 - chance);
    for (; halvings > 0; halvings--)
        chance *= 2 - chance;
    return chance;
}

SampleWeight sampler_weight(uint64_t bytes, uint64_t mean_bytes)
{
    if (bytes == 0 || bytes >= CERTAIN_MEANS * mean_bytes)
        return (SampleWeight){ .bytes = bytes, .objects = TABLE_OBJECT_SCALE };

    double objects = 1 / chance_of_sample((double)bytes / (double)mean_bytes);

    return (SampleWeight){ .bytes = (uint64_t)(objects * (double)bytes + 0.5),
                           .objects = (uint64_t)(objects * TABLE_OBJECT_SCALE + 0.5) };
}
