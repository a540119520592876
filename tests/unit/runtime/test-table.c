#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "agent/common/footprint.h"
#include "model/selection.h"
#include "runtime/table.h"

enum {
    NODES = 300,
    SITES = 100,
};

static int table_fd;
static Table *table;

static void make_table_of(size_t size)
{
    table_fd = memfd_create("table", MFD_ALLOW_SEALING);
    ck_assert_int_eq(ftruncate(table_fd, (off_t)size), 0);
    ck_assert_int_eq(fcntl(table_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW), 0);
    table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, table_fd, 0);
    ck_assert_ptr_ne(table, MAP_FAILED);
    table->header = (TableHeader){ TABLE_MAGIC, TABLE_VERSION, .control = { 1024, 200, true } };
}

static void make_table(void)
{
    make_table_of(sizeof(Table));
}

/* Node N has the address N and site N has born N + 1 bytes, so a stack tells where it came from. */
static void fill_at_random(void)
{
    table->header.modules = 1;
    table->header.path_bytes = 6;
    table->header.nodes = NODES;
    table->header.sites = SITES;
    memcpy(table->paths, "/bin/a", 6);
    table->modules[0] = (TableModule){ 0, 6, 2, { 0x9f, 0x03 } };
    for (uint32_t i = 1; i < NODES; i++)
        table->nodes[i] = (TableNode){ table_frame(0, i), .parent = (uint32_t)random_range(0, i - 1) };
    for (uint32_t i = 0; i < SITES; i++)
        table->sites[i] = (TableSite){ 3 * i + 1, .counts = { i + 1, TABLE_OBJECT_SCALE } };
}

static void ignore_site(UNUSED uint32_t index, UNUSED const TableSite *site, UNUSED double held_bytes,
                        UNUSED Stack *stack, UNUSED void *context)
{
}

static Profile *read_profile(int times, HeapView view)
{
    Profile *profile = profile_new();

    for (int i = 0; i < times; i++)
        assert_that(table_add_to_profile(&(TableFile){ table_fd, AGENT_NATIVE, .pid = 1, .uid = 0 }, profile,
                                         ignore_site, NULL) == 0,
                    "cannot read");
    profile_narrow(profile, view, SIZE_MAX);
    ck_assert_int_eq(profile_select(profile, view, SIZE_MAX), 0);
    return profile;
}

TEST(only_a_sealed_table_of_a_known_version_passes_the_check)
{
    Error error;

    make_table();
    ck_assert_int_eq(table_check(table_fd, &(TableFile){ 0 }, &error), 0);
    table->header.version++;
    ck_assert_int_eq(table_check(table_fd, &(TableFile){ 0 }, &error), -EPROTONOSUPPORT);
    table->header.magic++;
    ck_assert_int_eq(table_check(table_fd, &(TableFile){ 0 }, &error), -EINVAL);
    ck_assert_int_eq(table_check(memfd_create("unsealed", 0), &(TableFile){ 0 }, &error), -EINVAL);
    assert_contains(error.message, "sealed");
}

TEST(an_unknown_kind_of_agent_is_refused)
{
    Error error;

    make_table();
    table->header.agent = AGENT_KINDS;
    ck_assert_int_eq(table_check(table_fd, &(TableFile){ 0 }, &error), -EPROTONOSUPPORT);
    assert_contains(error.message, "agent of kind");
}

TEST(names_and_addresses_mix_in_one_stack)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    const Location *location, *frames[3];
    TableFile file;
    size_t depth = 0;

    make_table_of(sizeof(NamedTable));
    fill_at_random();
    NamedTable *named = (NamedTable *)table;
    memcpy(named->named.names, "\0load\0app.py", 13);
    named->named.functions[0] = (TableFunction){ 1, 6 };
    named->counts = (TableNameCounts){ 1, 13 };
    table->nodes[1] = (TableNode){ table_frame(0, 0x10), .parent = 0 };
    table->nodes[2] = (TableNode){ table_named_frame(TABLE_MODULE_FUNCTION, 0, 42), .parent = 1 };
    table->nodes[3] = (TableNode){ table_frame(0, 0x30), .parent = 2 };
    table->sites[0].node = 3;
    table->header.sites = 1;

    ck_assert_int_eq(table_check(table_fd, &file, &(Error){ "" }), 0);
    ck_assert_int_eq(table_add_to_profile(&file, profile, NULL, NULL), 0);
    STACK_FOREACH (location, profile, &profile->stacks.items[0])
        frames[depth++ % 3] = location;
    ck_assert_uint_eq(depth, 3);
    ck_assert(frames[0]->offset == 0x30 && frames[2]->offset == 0x10);
    ck_assert_str_eq(profile->modules.items[frames[0]->module].path, "/bin/a");
    ck_assert_str_eq(frames[1]->symbol->lines[0].function, "load");
    ck_assert_str_eq(frames[1]->symbol->lines[0].file, "app.py");
    ck_assert_uint_eq(frames[1]->symbol->lines[0].line, 42);
}

TEST(a_table_is_abandoned_once_it_is_unmapped_and_asking_does_not_stop_its_writers)
{
    make_table();
    ck_assert(!table_is_abandoned(table_fd));
    ck_assert_int_eq(table_write_control(table_fd, &(TableControl){ 7, 8, false }), 0);
    ck_assert_uint_eq(table->header.control.sample_bytes, 7);
    munmap(table, sizeof *table);
    ck_assert(table_is_abandoned(table_fd));
}

TEST(counts_in_a_header_are_cut_to_the_capacities)
{
    TableHeader header;

    make_table();
    memset(&table->header, 0xff, sizeof table->header);
    ck_assert_int_eq(table_read_header(table_fd, &header), 0);
    ck_assert(header.modules == TABLE_MAX_MODULES && header.path_bytes == TABLE_MAX_PATH_BYTES);
    ck_assert(header.nodes == TABLE_MAX_NODES && header.sites == TABLE_MAX_SITES);
    ck_assert(header.control.garbage == TABLE_MAX_GARBAGE);
    ck_assert(header.control.sample_bytes == TABLE_MAX_SAMPLE_BYTES);
}

TEST(random_trees_are_read_exactly_and_equal_stacks_merge)
{
    make_table();
    for (int times = 1; times <= 20; times++) {
        fill_at_random();
        CLEANUP(profile_freep) Profile *profile = read_profile(times, VIEW_LIVE);

        ck_assert_uint_eq(profile->stacks.count, SITES);
        ck_assert_uint_eq(profile->modules.count, 1);
        ck_assert_str_eq(profile->modules.items[0].path, "/bin/a");
        ck_assert_str_eq(profile->modules.items[0].build_id, "9f03");
        for (uint32_t rank = 0; rank < SITES; rank++) {
            const Stack *stack = &profile->stacks.items[rank];
            uint32_t node = table->sites[SITES - 1 - rank].node;
            const Location *location;

            assert_that(stack->shown.bytes == times * (SITES - rank) && stack->shown.objects == times,
                        "rank %u has %g bytes", rank, stack->shown.bytes);
            STACK_FOREACH (location, profile, stack) {
                assert_that(location->offset == node, "rank %u lacks node %u", rank, node);
                node = table->nodes[node].parent;
            }
            assert_that(node == 0, "rank %u is cut short", rank);
        }
    }
}

TEST(recent_garbage_is_the_last_deaths_round_the_ring_less_one_that_is_being_written)
{
    make_table();
    fill_at_random();
    table->header.control.garbage = 10;
    table->header.deaths = TABLE_MAX_GARBAGE + 4;
    for (uint64_t number = 1; number <= table->header.deaths; number++)
        table->garbage[(number - 1) % TABLE_MAX_GARBAGE] =
            (TableGarbage){ number, 100, TABLE_OBJECT_SCALE, number > TABLE_MAX_GARBAGE };
    table->garbage[0].number = 0;
    CLEANUP(profile_freep) Profile *profile = read_profile(1, VIEW_RECENT_GARBAGE);

    ck_assert_uint_eq(profile->stacks.count, 2);
    ck_assert_double_eq(profile->stacks.items[0].shown.bytes, 600);
    ck_assert_double_eq(profile->stacks.items[1].shown.bytes, 300);
}

TEST(a_site_that_seems_to_have_freed_more_than_it_took_has_nothing_live)
{
    ck_assert_double_eq(table_live_bytes(&(TableCounts){ .born_bytes = 5, .dead_bytes = 3 }), 2);
    ck_assert_double_eq(table_live_bytes(&(TableCounts){ .born_bytes = 3, .dead_bytes = 5 }), 0);
}

/* Mostly with small numbers, which unlike large ones pass for indexes. */
static void damage(void *part, size_t size)
{
    for (int64_t words = random_range(0, (int64_t)size / 16); words > 0; words--) {
        uint32_t word = (uint32_t)(random_range(0, 9) > 0 ? random_bits() % (NODES + 2) : random_bits());

        memcpy((char *)part + 4 * random_range(0, (int64_t)size / 4 - 1), &word, sizeof word);
    }
}

TEST(a_damaged_table_gives_finite_stacks_of_known_modules)
{
    make_table();
    for (int round = 0; round < 300; round++) {
        fill_at_random();
        for (uint32_t i = 1; i < NODES && round % 2 == 0; i++)
            table->nodes[i].parent = i - 1;
        damage(&table->header, offsetof(TableHeader, size_classes));
        damage(table->modules, 4 * sizeof *table->modules);
        damage(table->garbage, SITES * sizeof *table->garbage);
        damage(table->sites, SITES * sizeof *table->sites);
        damage(table->nodes, (size_t)random_range(1, NODES) * sizeof *table->nodes);
        CLEANUP(profile_freep) Profile *profile = read_profile(1, (HeapView)(round % VIEW_COUNT));

        for (size_t i = 0; i < profile->stacks.count; i++) {
            const Location *location;
            int depth = 0;

            STACK_FOREACH (location, profile, &profile->stacks.items[i])
                assert_that(++depth <= TABLE_MAX_DEPTH && location->module < profile->modules.count,
                            "round %d, stack %zu", round, i);
        }
    }
}

TEST(the_peak_is_read_as_it_was_whatever_came_after)
{
    enum {
        BLOCKS = 2000,
        STACKS = 600
    };
    static HeapSample blocks[BLOCKS];
    double live[STACKS + 1] = { 0 }, at_peak[STACKS + 1] = { 0 }, total = 0, peak = 0;
    TableCapacity capacity = footprint_capacity(0);

    make_table();
    recorder_init(table, &capacity, &(TableControl){ .enabled = true });
    recorder_keep_peaks(table);
    for (int step = 0; step < 20 * BLOCKS; step++) {
        HeapSample *block = &blocks[random_range(0, BLOCKS - 1)];
        bool is_birth = block->weight.bytes == 0;

        if (is_birth) {
            uint32_t node = recorder_child(table, 0, table_frame(0, (uint64_t)random_range(1, STACKS)));

            *block = (HeapSample){ { (uint64_t)random_range(1, 1000), TABLE_OBJECT_SCALE },
                                   .site = recorder_site(table, node, 0) };
        }
        (is_birth ? recorder_count_birth : recorder_count_death)(table, block);

        double change = is_birth ? (double)block->weight.bytes : -(double)block->weight.bytes;
        live[table_frame_address(table->nodes[table->sites[block->site].node].frame)] += change;
        if ((total += change) > peak) {
            peak = total;
            memcpy(at_peak, live, sizeof live);
        }
        block->weight.bytes *= is_birth;
    }

    CLEANUP(profile_freep) Profile *profile = profile_new();
    ck_assert_int_eq(table_add_peak_to_profile(&(TableFile){ table_fd, .kind = AGENT_NATIVE }, profile), 0);
    ck_assert_double_eq(profile->live_bytes, peak);
    for (const Stack *stack = profile->stacks.items; stack < profile->stacks.items + profile->stacks.count;
         stack++) {
        const Location *location = &profile->locations.items[profile->nodes.items[stack->node].location];

        ck_assert_double_eq(stack_live(stack).bytes, at_peak[location->offset]);
    }
}
