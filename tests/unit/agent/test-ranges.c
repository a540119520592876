#include <pthread.h>

#include "agent/common/footprint.h"
#include "agent/native/mappings/ranges.h"
#include "harness.h"

#define BASE UINT64_C(0x7f0000000000)

enum {
    PAGE = 4096,
    PAGES = 200,
    THREADS = 4,
};

static Table table;

static void start(unsigned halvings)
{
    TableCapacity capacity = footprint_capacity(halvings);

    memset(&table, 0, sizeof table);
    recorder_init(&table, &capacity, &(TableControl){ .enabled = true });
}

static uint64_t address_of(int64_t page)
{
    return BASE + (uint64_t)page * PAGE;
}

static bool add(int64_t first, int64_t end, uint32_t site)
{
    return ranges_add(&table, (Range){ address_of(first), address_of(end), 0, site, 1, 0 });
}

static void remove_pages(int64_t first, int64_t end)
{
    ranges_remove(&table, address_of(first), address_of(end), ranges_get_serial(&table));
}

static void paint(uint32_t sites[static PAGES])
{
    Range range;

    memset(sites, 0, PAGES * sizeof *sites);
    for (uint32_t i = 0; ranges_read(&table, i, &range); i++)
        for (uint64_t address = range.start; address < range.end; address += PAGE) {
            assert_that(sites[(address - BASE) / PAGE] == 0, "two ranges have page %d",
                        (int)((address - BASE) / PAGE));
            sites[(address - BASE) / PAGE] = range.site;
        }
}

TEST(each_page_belongs_to_the_latest_mapping_that_is_left_of_it)
{
    uint32_t expected[PAGES] = { 0 }, found[PAGES];

    start(0);
    for (uint32_t step = 1; step < 3000; step++) {
        int64_t first = random_range(0, PAGES - 1), length = random_range(1, 40);
        int64_t end = MIN(first + length, PAGES);
        uint32_t site = random_range(0, 1) ? step : 0;

        if (site != 0)
            ck_assert(add(first, end, site));
        else
            remove_pages(first, end);
        for (int64_t page = first; page < end; page++)
            expected[page] = site;
        paint(found);
        assert_that(memcmp(found, expected, sizeof found) == 0, "step %u", step);
    }
    ck_assert_uint_le(table_annex(&table)->ranges, PAGES);
}

TEST(a_late_removal_spares_what_has_been_mapped_there_since_even_as_the_serial_wraps)
{
    uint32_t found[PAGES];

    start(0);
    table_annex(&table)->range_serial = UINT32_MAX - 1;
    add(0, 4, 1);

    uint32_t serial = ranges_get_serial(&table);
    add(1, 2, 2);
    ranges_remove(&table, address_of(0), address_of(4), serial);
    paint(found);
    ck_assert_mem_eq(found, ((uint32_t[]){ 0, 2, 0, 0 }), 4 * sizeof *found);
    ck_assert_uint_eq(ranges_find_end(&table, address_of(1)), address_of(2));
}

TEST(a_stack_is_gone_whole_once_another_overlaps_it)
{
    uint32_t found[PAGES];

    start(0);
    add(0, 2, 1);
    ranges_add(&table, (Range){ address_of(3), address_of(6), RANGE_IS_STACK, 2, 1, 0 });
    ranges_add(&table, (Range){ address_of(1), address_of(4), RANGE_IS_STACK, 3, 1, 0 });
    paint(found);
    ck_assert_mem_eq(found, ((uint32_t[]){ 1, 3, 3, 3, 0, 0 }), 6 * sizeof *found);
}

static void *unmap_own_pages(void *first)
{
    for (int64_t page = *(int64_t *)first; page < PAGES; page += THREADS)
        remove_pages(page * 7 % PAGES, page * 7 % PAGES + 1);
    return NULL;
}

TEST(threads_that_unmap_parts_of_one_mapping_leave_nothing)
{
    static int64_t firsts[THREADS] = { 0, 1, 2, 3 };
    const uint32_t none[PAGES] = { 0 };
    uint32_t found[PAGES];
    pthread_t threads[THREADS];

    start(0);
    for (int round = 0; round < 200; round++) {
        add(0, PAGES, 1);
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, unmap_own_pages, &firsts[i]);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        paint(found);
        ck_assert_mem_eq(found, none, sizeof none);
    }
}

TEST(ranges_leave_most_of_the_nodes_to_stacks)
{
    int64_t count = 0;

    start(FOOTPRINT_MAX_HALVINGS);
    while (add(count, count + 1, 1))
        count++;
    ck_assert_int_eq(count, recorder_get_capacity().nodes / 8);
}
