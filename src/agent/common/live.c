/* A key is an address, with the tier of a filter in its low bits. A sample is counted in that filter and in
 * all smaller ones, but its removal is counted only in that one: the smaller are on their way out, and may
 * err towards yes. Whoever changes a key's tier or clears it thereby owns the count that goes with it. */
#include "agent/common/live.h"

#include <stdalign.h>

enum {
    KEY_FREE = 0,
    KEY_BEING_FILLED = 1,
    KEY_TIER_BITS = 7,

    /* With fewer cells than this for each sample, more than 1 cell in 500 is shared. */
    FILTER_SPARSENESS = 16,

    ROOM_CLAIMED_BITS = 8,
    ROOM_CLAIMED_MASK = (1 << ROOM_CLAIMED_BITS) - 1,

    CELL_TAG_MASK = (1 << LIVE_TAG_BITS) - 1,
    CELL_MAX_COUNT = (LIVE_CELL_SHARED - 1) >> LIVE_TAG_BITS,
};

static_assert(LIVE_FILTERS <= KEY_TIER_BITS + 1, "a tier fits beside an aligned address");

static size_t filter_cells(unsigned tier)
{
    return (size_t)LIVE_FIRST_FILTER_CELLS << 2 * tier;
}

/* Of the first `count`. Each has a cache line to spare for its mask, which keeps the buckets aligned. */
static size_t filters_size(unsigned count)
{
    count = count < LIVE_FILTERS ? count : LIVE_FILTERS;
    return count * alignof(LiveBucket) +
           (filter_cells(count) - LIVE_FIRST_FILTER_CELLS) / 3 * sizeof(LiveCell);
}

static size_t levels_size(unsigned count)
{
    return LIVE_FIRST_BUCKETS * (((size_t)1 << count) - 1) * sizeof(LiveBucket);
}

/* The order is filter 0, filter 1, level 0, filter 2, level 1, and so on. */
size_t live_size(unsigned levels)
{
    return sizeof(Live) + filters_size(levels + 1) + levels_size(levels);
}

static LiveFilter *filter_of(Live *live, unsigned tier)
{
    return (LiveFilter *)((char *)live + (tier == 0 ? sizeof(Live) : live_size(tier - 1)));
}

static LiveBucket *level_of(Live *live, unsigned level)
{
    return (LiveBucket *)((char *)live + sizeof(Live) + filters_size(level + 2) + levels_size(level));
}

/* Says whether the memory of that many levels exists, and then keeps live_shrink() from taking it. */
static bool claim_room(Live *live, unsigned levels)
{
    uint32_t room = LOAD(live->room);

    while ((room & ROOM_CLAIMED_MASK) < levels) {
        if (room >> ROOM_CLAIMED_BITS < levels)
            return false;
        if (COMPARE_EXCHANGE(live->room, room, (room & ~ROOM_CLAIMED_MASK) | levels))
            break;
    }
    return true;
}

unsigned live_shrink(Live *live, unsigned wanted)
{
    for (uint32_t room = LOAD(live->room);;) {
        unsigned claimed = room & ROOM_CLAIMED_MASK, kept = wanted > claimed ? wanted : claimed;

        if (kept >= room >> ROOM_CLAIMED_BITS)
            return room >> ROOM_CLAIMED_BITS;
        if (COMPARE_EXCHANGE(live->room, room, kept << ROOM_CLAIMED_BITS | claimed))
            return kept;
    }
}

/* A count that reaches its maximum stays there. A lone tag of 0 is kept as shared, or it would be lost. */
static LiveCell change_cell(LiveCell cell, unsigned tag, int change)
{
    unsigned count = cell & LIVE_CELL_SHARED ? (cell ^ LIVE_CELL_SHARED) >> LIVE_TAG_BITS : cell != 0;

    if (count == CELL_MAX_COUNT)
        return cell;
    count += change;
    tag ^= cell & CELL_TAG_MASK;
    return count == 0 || (count == 1 && tag != 0) ? tag : LIVE_CELL_SHARED | count << LIVE_TAG_BITS | tag;
}

static void count_in_filter(Live *live, unsigned tier, uintptr_t address, int change)
{
    LiveCell *cell = live_filter_cell(filter_of(live, tier), address), seen = LOAD(*cell);

    while (!COMPARE_EXCHANGE(*cell, seen, change_cell(seen, live_tag(address), change)))
        continue;
}

static uintptr_t key_address(uintptr_t key)
{
    return key & ~(uintptr_t)KEY_TIER_BITS;
}

static LiveBucket *bucket_of(Live *live, unsigned level, uintptr_t address)
{
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);

    /* Each level mixes anew, so that what collides in one is spread in the next. */
    hash = (hash ^ hash >> (29 + level)) * UINT64_C(0xbf58476d1ce4e5b9);
    return level_of(live, level) + (hash >> 40 & ((LIVE_FIRST_BUCKETS << level) - 1));
}

static void open_filter(Live *live, unsigned tier)
{
    LiveFilter *filter = filter_of(live, tier);

    filter->mask = filter_cells(tier) - 1;
    *live_filter_cell(filter, 0) = LIVE_FIRST_CELL;
}

void live_init(Live *live, unsigned levels, const LiveFilter **published)
{
    live->room = levels << ROOM_CLAIMED_BITS | 1;
    live->published = published;
    open_filter(live, 0);
    STORE(*published, filter_of(live, 0));
}

/* Brings a slot's sample into the largest filter, unless another thread does so or removes it first. */
static void promote(Live *live, uintptr_t *slot)
{
    for (;;) {
        uintptr_t key = LOAD(*slot), address = key_address(key);
        unsigned next = (key & KEY_TIER_BITS) + 1;

        if (address == 0 || next > LOAD(live->tier))
            return;
        count_in_filter(live, next, address, 1);
        if (!COMPARE_EXCHANGE(*slot, key, address | next))
            count_in_filter(live, next, address, -1);
    }
}

static bool filter_should_grow(Live *live)
{
    unsigned tier = LOAD(live->tier);

    return tier + 1 < LIVE_FILTERS && LOAD(live->count) > filter_cells(tier) / FILTER_SPARSENESS &&
           claim_room(live, tier + 1);
}

static void grow_filter(Live *live)
{
    uint32_t idle = false;

    if (!COMPARE_EXCHANGE(live->growing, idle, true))
        return;
    if (filter_should_grow(live)) {
        unsigned tier = live->tier + 1;

        open_filter(live, tier);
        STORE(live->tier, tier);

        /* A sample that arrives behind this sweep sees the new tier, and promotes itself. */
        for (unsigned level = 0; level < LOAD(live->levels); level++)
            for (size_t bucket = 0; bucket < (size_t)LIVE_FIRST_BUCKETS << level; bucket++)
                for (size_t slot = 0; slot < LIVE_BUCKET_SLOTS; slot++)
                    promote(live, &level_of(live, level)[bucket].keys[slot]);
        STORE(*live->published, filter_of(live, tier));
    }
    STORE(live->growing, false);
}

static uintptr_t *fill_free_slot(Live *live, uintptr_t address, const HeapSample *sample)
{
    for (uint32_t level = 0; claim_room(live, level + 1); level++) {
        LiveBucket *bucket = bucket_of(live, level, address);
        uint32_t levels = level;

        if (LOAD(live->levels) == level)
            COMPARE_EXCHANGE(live->levels, levels, level + 1);
        for (size_t slot = 0; slot < LIVE_BUCKET_SLOTS; slot++) {
            uintptr_t key = LOAD(bucket->keys[slot]);

            if (key == KEY_FREE && COMPARE_EXCHANGE(bucket->keys[slot], key, KEY_BEING_FILLED)) {
                bucket->samples[slot] = *sample;
                return &bucket->keys[slot];
            }
        }
    }
    return NULL;
}

bool live_add(Live *live, uintptr_t address, const HeapSample *sample)
{
    if (address == 0 || key_address(address) != address)
        return false;

    uintptr_t *slot = fill_free_slot(live, address, sample);
    if (!slot)
        return false;

    count_in_filter(live, 0, address, 1);
    STORE(*slot, address);
    promote(live, slot);

    FETCH_ADD(live->count, 1);
    if (filter_should_grow(live))
        grow_filter(live);
    return true;
}

static LiveBucket *find(Live *live, uintptr_t address, size_t *ret_slot)
{
    for (unsigned level = 0, levels = address == 0 ? 0 : LOAD(live->levels); level < levels; level++) {
        LiveBucket *bucket = bucket_of(live, level, address);

        for (size_t slot = 0; slot < LIVE_BUCKET_SLOTS; slot++)
            if (key_address(LOAD(bucket->keys[slot])) == address) {
                *ret_slot = slot;
                return bucket;
            }
    }
    return NULL;
}

bool live_has(Live *live, uintptr_t address)
{
    size_t slot;

    return find(live, address, &slot) != NULL;
}

bool live_remove(Live *live, uintptr_t address, HeapSample *ret_sample)
{
    size_t slot;
    LiveBucket *bucket = find(live, address, &slot);

    if (!bucket)
        return false;
    *ret_sample = bucket->samples[slot];

    uintptr_t key = LOAD(bucket->keys[slot]);
    do {
        /* Only a host that frees it in two threads at once gets here. */
        if (key_address(key) != address)
            return false;
    } while (!COMPARE_EXCHANGE(bucket->keys[slot], key, KEY_FREE));

    count_in_filter(live, key & KEY_TIER_BITS, address, -1);
    FETCH_SUB(live->count, 1);
    return true;
}

void live_sweep(Live *live, LiveVisitor *visit, void *context)
{
    for (unsigned level = 0; level < LOAD(live->levels); level++)
        for (size_t i = 0; i < (size_t)LIVE_FIRST_BUCKETS * LIVE_BUCKET_SLOTS << level; i++) {
            LiveBucket *bucket = &level_of(live, level)[i / LIVE_BUCKET_SLOTS];
            uintptr_t address = key_address(LOAD(bucket->keys[i % LIVE_BUCKET_SLOTS]));
            HeapSample removed;

            if (address != 0 && !visit(&bucket->samples[i % LIVE_BUCKET_SLOTS], context))
                live_remove(live, address, &removed);
        }
}
