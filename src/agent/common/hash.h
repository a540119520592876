/* For names that the agent keeps. Nothing is compared but the hash, so all of its bits count. */
#pragma once

#include <string.h>

#include "agent/common/sampler.h"

static inline uint64_t hash_name(uint64_t hash, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    uint64_t word = 0;

    for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    for (word = 1; length > 0; length--)
        word = word << 8 | *bytes++;
    hash ^= word;
    return sampler_random(&hash);
}
