/* The samples that have not been freed, by address, and a filter that lets free() pass over nearly every
 * other address with one load. No locks: any thread may add or remove, but only an address's owner does so
 * for it. Start from zeros. Memory is touched only as the number of samples grows. */
#pragma once

#include "agent/common/attributes.h"
#include "agent/common/recorder.h"

enum {
    /* Each level of the map has twice the buckets of the one before, and takes what overflows from it. */
    LIVE_LEVELS = 6,
    LIVE_FIRST_BUCKETS = 512,
    LIVE_BUCKET_SLOTS = 8,
    LIVE_BUCKETS = LIVE_FIRST_BUCKETS * ((1 << LIVE_LEVELS) - 1),

    /* A filter costs by the cache that it takes, so a small one is replaced only when it is crowded, by one
     * of four times the size. */
    LIVE_FILTERS = 5,
    LIVE_FIRST_FILTER_CELLS = 4096,

    /* The bytes of heap that map to one cell. Samples are far apart, and a wide span keeps the cells that a
     * program uses in the first-level cache. */
    LIVE_CELL_SPAN = 512,
    LIVE_TAG_BITS = 10,
    LIVE_CELL_SHARED = 0x8000,

    /* The tag of NULL is 0, which an empty cell lets through, and programs free and reallocate NULL all the
     * time. So a filter's first cell starts as if it had a sample with another tag. */
    LIVE_FIRST_CELL = 1,
};

/* A cell is 0 when empty, and the sample's tag when it has one sample. Otherwise it is marked as shared, and
 * has a count above the exclusive or of the tags, which gives the last one's back when the others are gone.
 * The tags matter because each free that gets through by chance costs as much as fifty that do not. */
typedef uint16_t LiveCell;

/* The mask is followed by mask + 1 cells. Neighbouring addresses have neighbouring cells, so a program with
 * good locality keeps it. */
typedef struct LiveFilter {
    uintptr_t mask;
} LiveFilter;

typedef struct LiveBucket {
    uintptr_t keys[LIVE_BUCKET_SLOTS];
    HeapSample samples[LIVE_BUCKET_SLOTS];
} __attribute__((aligned(64))) LiveBucket;

/* Its memory goes on beyond the struct, as far as live_size() says. Each level is stored after a filter that
 * suits it, so that a map with fewer levels is a prefix of one with more. */
typedef struct Live {
    const LiveFilter **published;
    uint32_t count;
    uint32_t levels; /* that have been used */
    uint32_t tier;   /* the largest filter, which may still be being filled */
    uint32_t growing;
    uint32_t room; /* the levels whose memory has been claimed, and above those bits the levels that exist */
} __attribute__((aligned(64))) Live;

size_t live_size(unsigned levels);

/* From now on, `*published` is the filter to use. An older one stays correct. */
void live_init(Live *live, unsigned levels, const LiveFilter **published);

/* Gives up the levels beyond `wanted` that are not in use, and returns how many remain. */
unsigned live_shrink(Live *live, unsigned wanted);

/* False if there is no room. */
bool live_add(Live *live, uintptr_t address, const HeapSample *sample);

/* Visits each sample, and may change it. Returning false removes it. */
typedef bool LiveVisitor(HeapSample *sample, void *context);
void live_sweep(Live *live, LiveVisitor *visit, void *context);

bool live_has(Live *live, uintptr_t address);
bool live_remove(Live *live, uintptr_t address, HeapSample *ret_sample);

static ALWAYS_INLINE LiveCell *live_filter_cell(const LiveFilter *filter, uintptr_t address)
{
    return (LiveCell *)(filter + 1) + (address / LIVE_CELL_SPAN & filter->mask);
}

static ALWAYS_INLINE unsigned live_tag(uintptr_t address)
{
    return (uint32_t)address * UINT32_C(0x9e3779b1) >> (32 - LIVE_TAG_BITS);
}

/* Never false for a live sample. One branch tests for both an equal tag and the mark, which is the sign bit.
 * A plain load will do: whatever passed the address to this thread also ordered the writing of its cell. */
static ALWAYS_INLINE bool live_filter_may_have(const LiveFilter *filter, uintptr_t address)
{
    return (int16_t)(*live_filter_cell(filter, address) ^ live_tag(address)) <= 0;
}
