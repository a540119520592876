#include "harness.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/common/live.h"

enum {
    THREADS = 4,
    SAMPLES_PER_THREAD = 6000,
};

static Live *live;
static const LiveFilter *filter;

/* Touching a level that it does not have is a fault. */
static void keep_levels(unsigned levels)
{
    size_t page = (size_t)getpagesize(), kept = (live_size(levels) + page - 1) / page * page;

    ck_assert(levels == LIVE_LEVELS ||
              mprotect((char *)live + kept, live_size(LIVE_LEVELS) - kept, PROT_NONE) == 0);
}

static void start(unsigned levels)
{
    live = mmap(NULL, live_size(LIVE_LEVELS), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    keep_levels(levels);
    live_init(live, levels, &filter);
}

static bool add(uintptr_t address)
{
    return live_add(live, address, &(HeapSample){ .weight.bytes = address });
}

/* As free() does it. */
static bool is_found_and_removed(uintptr_t address)
{
    HeapSample sample;

    return live_filter_may_have(LOAD(filter), address) && live_remove(live, address, &sample) &&
           sample.weight.bytes == address && !live_has(live, address);
}

/* The share of other addresses that get through the filter. */
static double false_alarms(void)
{
    const int tries = 100000;
    int alarms = 0;

    for (int i = 0; i < tries; i++)
        alarms += live_filter_may_have(filter, random_bits() << 4 | 8);
    return (double)alarms / tries;
}

TEST(every_sample_is_found_once_however_addresses_are_spaced)
{
    static const uintptr_t strides[] = { 8, 48, 4096, 65536 };

    start(LIVE_LEVELS);
    for (size_t i = 0; i < ARRAY_SIZE(strides); i++) {
        for (uintptr_t n = 1; n <= 20000; n++)
            assert_that(add(n * strides[i]), "no room at a stride of %zu", (size_t)strides[i]);
        for (uintptr_t n = 1; n <= 20000; n++)
            assert_that(is_found_and_removed(n * strides[i]), "lost at a stride of %zu", (size_t)strides[i]);
    }
    ck_assert_uint_eq(live->count, 0);
}

TEST(the_filter_grows_so_that_few_other_addresses_get_through)
{
    start(LIVE_LEVELS);
    for (int count = 1; count <= 16384; count++) {
        assert_that(add(random_bits() << 4), "no room");
        if (count >= 256 && (count & (count - 1)) == 0)
            ck_assert_double_lt(false_alarms(), 0.01);
    }
}

TEST(churn_beside_a_lasting_sample_leaves_no_trace_in_the_filter)
{
    start(LIVE_LEVELS);
    ck_assert(add(4096));

    LiveCell alone = *live_filter_cell(filter, 4096);
    for (uintptr_t n = 1; n < 5000; n++) {
        uintptr_t alias = 4096 + n * LIVE_CELL_SPAN * LIVE_FIRST_FILTER_CELLS;

        assert_that(add(alias) && live_filter_may_have(filter, 4096) && is_found_and_removed(alias), "lost");
    }
    ck_assert_uint_eq(*live_filter_cell(filter, 4096), alone);
    ck_assert(is_found_and_removed(4096));
    ck_assert_uint_eq(*live_filter_cell(filter, 4096), 0);
}

TEST(a_full_map_refuses_samples_and_keeps_those_it_has)
{
    const uintptr_t offered = 2 * LIVE_BUCKETS * LIVE_BUCKET_SLOTS;
    uintptr_t taken = 0, found = 0, first_refused = 0;

    start(LIVE_LEVELS);
    for (uintptr_t n = 1; n <= offered; n++)
        if (add(n * 16))
            taken++;
        else if (first_refused == 0)
            first_refused = n;
    for (uintptr_t n = 1; n <= offered; n++)
        found += is_found_and_removed(n * 16);

    ck_assert_uint_gt(first_refused, 120000);
    ck_assert_uint_eq(found, taken);
    ck_assert(add(16));
}

TEST(a_map_that_shrinks_keeps_its_samples_and_stays_within_what_remains)
{
    uintptr_t taken = 6000, found = 0;

    start(LIVE_LEVELS);
    for (uintptr_t n = 1; n <= taken; n++)
        assert_that(add(n * 16), "no room");

    unsigned levels = live_shrink(live, 1);
    ck_assert(levels > 1 && levels < LIVE_LEVELS);
    ck_assert_uint_eq(live_shrink(live, LIVE_LEVELS), levels);
    keep_levels(levels);
    for (uintptr_t n = taken + 1; n <= 100000; n++)
        taken += add(n * 16);
    for (uintptr_t n = 1; n <= 100000; n++)
        found += is_found_and_removed(n * 16);
    ck_assert_uint_eq(found, taken);
    ck_assert_uint_lt(taken, 100000);
}

TEST(null_does_not_get_through_a_filter_of_any_size)
{
    start(LIVE_LEVELS);
    for (uintptr_t n = 0; n < 5000; n++) {
        assert_that(!live_filter_may_have(filter, 0), "through with %zu samples", (size_t)n);
        assert_that(add((2 * n + 1) * LIVE_CELL_SPAN), "no room"); /* never in the first cell */
    }
}

TEST(null_and_misaligned_addresses_are_never_samples)
{
    start(LIVE_LEVELS);
    ck_assert(add(64));
    ck_assert(!add(0) && !add(65));
    ck_assert(!live_has(live, 0) && !live_has(live, 65));
}

static void *add_and_remove(void *first)
{
    uintptr_t base = *(uintptr_t *)first;
    bool sound = true;

    for (uintptr_t n = 0; n < SAMPLES_PER_THREAD; n++) {
        uintptr_t lasting = base + n * 1024, brief = lasting + 512;

        sound = sound && add(lasting) && add(brief) && is_found_and_removed(brief);
    }
    for (uintptr_t n = 0; n < SAMPLES_PER_THREAD; n++)
        sound = sound && is_found_and_removed(base + n * 1024);
    return sound ? first : NULL;
}

TEST(threads_lose_no_sample_while_the_filter_grows)
{
    pthread_t threads[THREADS];
    uintptr_t firsts[THREADS];

    start(LIVE_LEVELS);
    for (size_t i = 0; i < THREADS; i++) {
        firsts[i] = 16 * (i + 1);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, add_and_remove, &firsts[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        void *sound;

        pthread_join(threads[i], &sound);
        ck_assert_ptr_nonnull(sound);
    }
    ck_assert_uint_eq(live->count, 0);
    ck_assert_double_lt(false_alarms(), 0.002);
}
