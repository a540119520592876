#include "harness.h"

#include <pthread.h>

#include "agent/common/footprint.h"

enum {
    THREADS = 4,
    STACKS = 3000,
};

/* Each test has its own process, so these start as zeros. */
static Table table, copy;

static void start(void)
{
    TableCapacity capacity = footprint_capacity(0);

    recorder_init(&table, &capacity, &(TableControl){ .sample_bytes = 100, .garbage = 10, .enabled = true });
}

/* The frames are the digits of a number, the last digit outermost. */
static uint32_t site_of(unsigned number)
{
    uint32_t node = 0;

    for (; number > 0; number /= 10)
        node = recorder_child(&table, node, table_frame(0, number % 10));
    return recorder_site(&table, node, 0);
}

static unsigned number_of(uint32_t site)
{
    unsigned number = 0;

    for (uint32_t node = table.sites[site].node; node != 0; node = table.nodes[node].parent)
        number = number * 10 + table_frame_address(table.nodes[node].frame);
    return number;
}

static void *record_stacks(void *ret_sites)
{
    uint32_t *sites = ret_sites;

    for (unsigned number = 0; number < STACKS; number++) {
        sites[number] = site_of(number);
        recorder_count_birth(&table, &(HeapSample){ .weight.bytes = 1, .site = sites[number] });
    }
    return NULL;
}

TEST(threads_agree_on_one_site_for_each_stack)
{
    static uint32_t sites[THREADS][STACKS];
    pthread_t threads[THREADS];

    start();
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, record_stacks, sites[i]), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    for (unsigned number = 0; number < STACKS; number++) {
        uint32_t site = sites[0][number];

        assert_that(number_of(site) == number, "stack %u reads back as %u", number, number_of(site));
        assert_that(table.sites[site].counts.born_bytes == THREADS, "stack %u is split", number);
    }
}

TEST(deaths_undo_births_and_go_round_the_garbage_ring)
{
    start();
    for (uint64_t n = 1; n <= TABLE_MAX_GARBAGE + 1; n++) {
        HeapSample sample = { .weight = { n, n << 32 }, .site = site_of(7), .size_class = 3 };

        recorder_count_birth(&table, &sample);
        recorder_count_death(&table, &sample);
    }

    const TableCounts *counts = &table.sites[site_of(7)].counts;
    ck_assert(counts->born_bytes > 0 && counts->born_bytes == counts->dead_bytes);
    ck_assert_mem_eq(counts, &table.header.size_classes[3], sizeof(*counts));
    ck_assert_uint_eq(table.garbage[0].number, TABLE_MAX_GARBAGE + 1);
    ck_assert_uint_eq(table.garbage[0].objects, UINT32_MAX);
    ck_assert_uint_eq(table.garbage[1].bytes, 2);
}

TEST(a_full_table_refuses_new_entries_and_still_finds_old_ones)
{
    ModuleName name = { .folder = "/srv/", .path = "a.so" };
    uint32_t node = 0, sites = 0, modules = 0;

    start();
    uint32_t known = site_of(12);
    while ((node = recorder_child(&table, node, 99)) != RECORDER_FULL)
        sites += recorder_site(&table, node, 0) != RECORDER_FULL;
    while (recorder_add_module(&table, &name) != RECORDER_FULL)
        modules++;

    ck_assert_uint_eq(table.header.nodes, TABLE_MAX_NODES);
    ck_assert_uint_eq(sites, TABLE_MAX_SITES - 2);
    ck_assert_uint_eq(recorder_site(&table, 0, 0), RECORDER_FRAMELESS_SITE);
    ck_assert_uint_eq(modules, TABLE_MAX_MODULES);
    ck_assert_mem_eq(table.paths + table.modules[modules - 1].path_offset, "/srv/a.so", 9);
    ck_assert_uint_eq(site_of(13), RECORDER_FULL);
    ck_assert_uint_eq(site_of(12), known);
}

TEST(a_scribbled_table_gives_no_index_out_of_bounds_and_no_loop)
{
    start();

    /* Small numbers pass for indices, and make cycles. */
    for (uint32_t *word = (uint32_t *)&table; word < (uint32_t *)(&table + 1); word++)
        *word = random_bits() >> (word < (uint32_t *)&table.nodes[50] ? random_range(32, 63) : 58);

    for (unsigned number = 0; number < STACKS; number++) {
        uint32_t site = site_of(number);

        assert_that(site == RECORDER_FULL || site < TABLE_MAX_SITES, "site %u", site);
        if (site != RECORDER_FULL)
            recorder_count_death(&table, &(HeapSample){ .site = site });
    }
    recorder_copy(&copy, &table);
    ck_assert_uint_le(recorder_get_control(&copy).sample_bytes, TABLE_MAX_SAMPLE_BYTES);
}

TEST(a_table_shrinks_no_further_than_what_is_in_use)
{
    start();

    uint32_t known = site_of(12345);
    recorder_shrink(&table, &(TableCapacity){ .path_bytes = 4, .sites = 3, .nodes = 2 });
    ck_assert_uint_eq(recorder_get_capacity().nodes, 6);
    ck_assert_uint_eq(site_of(12345), known);
    ck_assert_uint_ne(site_of(45), RECORDER_FULL);
    ck_assert_uint_eq(site_of(5), RECORDER_FULL);
    ck_assert_uint_eq(recorder_child(&table, 0, 9), RECORDER_FULL);
    ck_assert_uint_eq(recorder_add_module(&table, &(ModuleName){ .folder = "", .path = "/bin/a" }),
                      RECORDER_FULL);
}

TEST(a_pool_keeps_its_slot_and_slots_run_out)
{
    char name[TABLE_POOL_NAME_SIZE + 1] = "";

    start();
    ck_assert_int_eq(recorder_report_pool(&table, NULL, 1, 0), -EINVAL);
    ck_assert_int_eq(recorder_report_pool(&table, name, 1, 0), -EINVAL);
    memset(name, 'x', TABLE_POOL_NAME_SIZE);
    ck_assert_int_eq(recorder_report_pool(&table, name, 1, 0), -EINVAL);

    /* Each is a prefix of the one before. */
    for (size_t i = 1; i <= TABLE_MAX_POOLS; i++)
        ck_assert_int_eq(recorder_report_pool(&table, name + i, i, 0), 0);
    ck_assert_int_eq(recorder_report_pool(&table, "another", 1, 0), -ENOSPC);
    ck_assert_int_eq(recorder_report_pool(&table, name + 2, 500, 900), 0);

    const TablePool *pool = &table.header.pools[1];
    ck_assert(pool->used_bytes == 500 && pool->limit_bytes == 900 && pool->sequence == 4);
}

TEST(a_copy_equals_its_table)
{
    HeapSample sample = { .weight = { 5, 6 } };

    start();
    recorder_add_module(&table, &(ModuleName){ "", "/bin/a", (const uint8_t *)"id", 2 });
    sample.site = site_of(123);
    recorder_count_birth(&table, &sample);
    recorder_count_death(&table, &sample);
    recorder_copy(&copy, &table);
    ck_assert(memcmp(&copy, &table, sizeof(table)) == 0);
}
