/* The samples that have not been freed, by address, and a filter that lets free() pass over nearly every
 * other address with one load. No locks: any thread may add or remove, but only an address's owner does so
 * for it. Start from zeros. Memory is touched only as the number of samples grows. */
#pragma once

#include "agent/common/attributes.h"
#include "agent/common/writer.h"

enum {
    /* Each level of the map has twice the buckets of the one before, and takes what overflows from it. */
    LIVE_LEVELS = 6,
    LIVE_FIRST_BUCKETS = 512,
    LIVE_BUCKET_SLOTS = 8,
    LIVE_BUCKETS = LIVE_FIRST_BUCKETS * ((1 << LIVE_LEVELS) - 1),

    /* A filter costs by the cache that it takes, so a small one is replaced only when it is crowded, by one
     * of four times the size. */
    LIVE_FILTERS = 5,
    LIVE_FIRST_FILTER_SIZE = 8 << 10,
    LIVE_FILTER_WORDS =
        LIVE_FILTERS + LIVE_FIRST_FILTER_SIZE / sizeof(uintptr_t) * ((1 << 2 * LIVE_FILTERS) - 1) / 3,
};

/* The mask is followed by mask + 1 bytes, each of which counts samples. Neighbouring addresses have
 * neighbouring counts, so a program with good locality keeps it. */
typedef struct LiveFilter {
    uintptr_t mask;
} LiveFilter;

typedef struct LiveBucket {
    uintptr_t keys[LIVE_BUCKET_SLOTS];
    HeapSample samples[LIVE_BUCKET_SLOTS];
} __attribute__((aligned(64))) LiveBucket;

typedef struct Live {
    const LiveFilter **published;
    uint32_t count;
    uint32_t levels; /* that have been used */
    uint32_t tier;   /* the largest filter, which may still be being filled */
    uint32_t growing;
    LiveBucket buckets[LIVE_BUCKETS];
    uintptr_t filters[LIVE_FILTER_WORDS];
} Live;

/* From now on, `*published` is the filter to use. An older one stays correct. */
void live_init(Live *live, const LiveFilter **published);

/* False if there is no room. */
bool live_add(Live *live, uintptr_t address, const HeapSample *sample);

bool live_has(Live *live, uintptr_t address);
bool live_remove(Live *live, uintptr_t address, HeapSample *ret_sample);

static ALWAYS_INLINE uint8_t *live_filter_count(const LiveFilter *filter, uintptr_t address)
{
    return (uint8_t *)(filter + 1) + (address >> 4 & filter->mask);
}

/* Never false for a live sample. A plain load will do, and is an instruction shorter: whatever passed the
 * address to this thread also ordered the count's rise. */
static ALWAYS_INLINE bool live_filter_may_have(const LiveFilter *filter, uintptr_t address)
{
    return *live_filter_count(filter, address) != 0;
}
