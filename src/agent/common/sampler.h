/* The mathematics of sampling. Sample points fall on the allocated bytes as a Poisson process, and an
 * allocation that holds one stands for itself divided by its chance of that. No libm: the host may lack it.
 */
#pragma once

#include <stdint.h>

/* What one sample stands for. `objects` is in parts of TABLE_OBJECT_SCALE. */
typedef struct SampleWeight {
    uint64_t bytes;
    uint64_t objects;
} SampleWeight;

/* Any value will do as the first state. */
uint64_t sampler_random(uint64_t *state);

/* The next sample is the allocation that reaches this many bytes from here. 0 only for a mean of 0. */
uint64_t sampler_distance(uint64_t *state, uint64_t mean_bytes);

SampleWeight sampler_weight(uint64_t bytes, uint64_t mean_bytes);
