#include "harness.h"

#include "agent/jvm/census.h"

static Census with(const char *first, const char *second)
{
    Census census = { 0 };

    ck_assert(census_add_collector(&census, first, 1));
    ck_assert(!second || census_add_collector(&census, second, 1));
    return census;
}

/* The latest pause was five births ago. */
static CensusReading reading(uint64_t births, uint64_t pauses, uint64_t first, uint64_t second)
{
    return (CensusReading){
        .births = births, .births_at_pause = births - 5, .pauses = pauses, .counts = { first, second }
    };
}

static void update(Census *census, CensusReading next)
{
    census_update(census, &next);
}

static bool force(Census *census, CensusReading next, bool was_idle)
{
    return census_update_forced(census, &next, was_idle);
}

static bool has_counted(const Census *census, uint64_t all, uint64_t full, uint64_t concurrent)
{
    return census->counts.all == all && census->counts.full == full &&
           census->counts.concurrent == concurrent;
}

TEST(the_other_pauses_of_g1_are_concurrent_and_make_no_survivors)
{
    Census census = with("G1 Young Generation", "G1 Old Generation");

    ck_assert(!census_add_collector(&census, "G1 Concurrent GC", 3));
    update(&census, reading(100, 4, 3, 1));
    ck_assert(has_counted(&census, 4, 1, 0));
    ck_assert_uint_eq(census.horizon, 95);

    update(&census, reading(200, 6, 3, 1));
    ck_assert(has_counted(&census, 6, 1, 2));
    ck_assert_uint_eq(census.horizon, 95);

    /* Which of the two pauses was the young collection is not known. */
    update(&census, reading(300, 8, 4, 1));
    ck_assert_uint_eq(census.horizon, 200);
}

TEST(what_is_born_during_a_cycle_must_outlive_the_next)
{
    Census census = with("ZGC Cycles", NULL);

    ck_assert(!census_add_collector(&census, "ZGC Pauses", 1) && census.is_zgc);
    update(&census, reading(100, 1, 0, 0));
    update(&census, reading(200, 3, 1, 0));
    ck_assert_uint_eq(census.horizon, 0);
    update(&census, reading(300, 6, 2, 0));
    ck_assert_uint_eq(census.horizon, 100);
    ck_assert(has_counted(&census, 2, 0, 2));
}

TEST(a_minor_and_a_major_cycle_that_overlap_do_not_add_up)
{
    Census census = with("ZGC Minor Cycles", "ZGC Major Cycles");

    update(&census, reading(100, 4, 0, 0));
    update(&census, reading(200, 8, 1, 1));
    ck_assert_uint_eq(census.horizon, 0);
    ck_assert(has_counted(&census, 2, 0, 1));
}

TEST(a_forced_cycle_is_full_only_in_an_idle_program)
{
    Census census = with("Shenandoah Cycles", NULL);

    update(&census, reading(100, 0, 0, 0));
    ck_assert(force(&census, reading(100, 4, 1, 0), true) && has_counted(&census, 1, 1, 0));
    ck_assert_uint_eq(census.horizon, 100);
    ck_assert(force(&census, reading(200, 8, 2, 0), false) && has_counted(&census, 2, 1, 1));
    ck_assert(!force(&census, reading(200, 8, 2, 0), true));
}

TEST(a_young_collection_or_a_bare_pause_is_not_the_forced_one)
{
    Census census = with("PS Scavenge", "PS MarkSweep");

    ck_assert(!force(&census, reading(100, 1, 0, 0), true) && has_counted(&census, 0, 0, 0));
    ck_assert(!force(&census, reading(100, 2, 1, 0), true));
    ck_assert(force(&census, reading(100, 3, 1, 1), false) && has_counted(&census, 2, 1, 0));
}

TEST(without_collectors_pauses_are_counted_and_slow_to_make_survivors)
{
    Census census = { 0 };

    update(&census, reading(100, 0, 0, 0));
    update(&census, reading(200, 7, 0, 0));
    ck_assert(has_counted(&census, 7, 0, 0) && census.horizon == 0);
    update(&census, reading(300, 8, 0, 0));
    ck_assert_uint_eq(census.horizon, 100);
}

TEST(every_collector_of_jdk_25_has_a_count_that_proves_the_old_generation)
{
    static const struct {
        size_t heap_pools;
        const char *beans[4];
        uint64_t full, concurrent;
    } jvms[] = {
        { 3, { "Copy", "MarkSweepCompact" }, 1, 0 },
        { 3, { "PS MarkSweep", "PS Scavenge" }, 1, 0 },
        { 3, { "G1 Young Generation", "G1 Concurrent GC", "G1 Old Generation" }, 1, 0 },
        { 2, { "ZGC Minor Cycles", "ZGC Minor Pauses", "ZGC Major Cycles", "ZGC Major Pauses" }, 0, 1 },
        { 1, { "Shenandoah Pauses", "Shenandoah Cycles" }, 0, 1 },
        { 2, { "Shenandoah Pauses", "Shenandoah Cycles" }, 0, 1 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(jvms); i++) {
        Census census = { 0 };

        for (size_t bean = 0; bean < ARRAY_SIZE(jvms[i].beans) && jvms[i].beans[bean]; bean++)
            census_add_collector(&census, jvms[i].beans[bean], jvms[i].heap_pools);
        update(&census, reading(100, 2, 1, 1));
        assert_that(has_counted(&census, census.collector_count, jvms[i].full, jvms[i].concurrent), "%zu", i);
        ck_assert(census.mixes_cycles == (i == ARRAY_SIZE(jvms) - 1));
    }
}
