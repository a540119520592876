/* The adaptive padded average: a moving average plus a multiple of its moving deviation. Start from
 * `{ 0 }`. */
#pragma once

#include <stdint.h>

typedef struct PaddedAverage {
    double average;
    double deviation;
    uint32_t samples; /* stops counting once it no longer affects the weight */
} PaddedAverage;

/* `weight_percent` is the share of the new sample. Early samples get more, so that the zero start does not
 * drag on the result. */
void padded_average_sample(PaddedAverage *average, double value, unsigned weight_percent);

static inline double padded_average_value(const PaddedAverage *average, double padding)
{
    return average->average + padding * average->deviation;
}
