#include "stats/average.h"

#include <math.h>

/* Decay would otherwise end in subnormal numbers, which are up to 100 times slower to multiply. */
static double flush_to_zero(double value)
{
    return fabs(value) < 1e-30 ? 0 : value;
}

void padded_average_sample(PaddedAverage *average, double value, unsigned weight_percent)
{
    if (average->samples < 100 && 100 / ++average->samples > weight_percent)
        weight_percent = 100 / average->samples;

    double weight = weight_percent / 100.0;
    average->average = flush_to_zero(average->average + weight * (value - average->average));
    average->deviation =
        flush_to_zero(average->deviation + weight * (fabs(value - average->average) - average->deviation));
}
