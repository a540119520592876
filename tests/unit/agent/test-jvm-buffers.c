#include "harness.h"

#include "agent/jvm/buffers.h"

static void update(Buffers *buffers, const Census *census, uint64_t used_bytes, uint64_t milliseconds)
{
    buffers_update(buffers, census, (JvmSpace){ used_bytes, JVM_UNKNOWN, 1000 }, milliseconds);
}

TEST(a_collection_counts_once_its_dead_buffers_have_been_freed)
{
    Buffers buffers = BUFFERS_INITIAL;
    Census census = { 0 };

    update(&buffers, &census, 900, 5000);
    ck_assert(buffers.figures.used_bytes == 900 && buffers.figures.collected_bytes == JVM_UNKNOWN);

    census.counts = (CollectionCounts){ .all = 1, .full = 1 };
    update(&buffers, &census, 990, 6000);
    update(&buffers, &census, 100, 6100);
    ck_assert(buffers.figures.full_collections == 0 && buffers.figures.collected_bytes == JVM_UNKNOWN);
    update(&buffers, &census, 500, 6000 + BUFFERS_CLEANING_MILLISECONDS);
    ck_assert(buffers.figures.full_collections == 1 && buffers.figures.collected_bytes == 100);

    update(&buffers, &census, 800, 20000);
    ck_assert_uint_eq(buffers.figures.collected_bytes, 100);
    update(&buffers, &census, 50, 21000);
    ck_assert_uint_eq(buffers.figures.collected_bytes, 50);
}

TEST(a_whole_cycle_proves_buffers_as_a_full_collection_does_and_one_that_may_have_been_young_does_not)
{
    static const struct {
        const char *collector;
        size_t heap_pools;
        uint64_t full, concurrent;
    } cases[] = {
        { "G1 Young Generation", 3, 0, 3 },
        { "ZGC Major Cycles", 2, 3, 0 },
        { "Shenandoah Cycles", 1, 3, 0 },
        { "Shenandoah Cycles", 2, 0, 0 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Buffers buffers = BUFFERS_INITIAL;
        Census census = { .counts = { .all = 3, .concurrent = 3 } };

        census_add_collector(&census, cases[i].collector, cases[i].heap_pools);
        update(&buffers, &census, 100, 0);
        update(&buffers, &census, 100, BUFFERS_CLEANING_MILLISECONDS);
        ck_assert_uint_eq(buffers.figures.full_collections, cases[i].full);
        ck_assert_uint_eq(buffers.figures.concurrent_collections, cases[i].concurrent);
    }
}
