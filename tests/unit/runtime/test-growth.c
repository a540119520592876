/* The growth view of a simulated program, from its samples to the ranked stacks. */
#include <math.h>
#include <sys/mman.h>

#include "agent/common/footprint.h"
#include "harness.h"
#include "model/selection.h"
#include "runtime/trends.h"

enum {
    SAMPLE_BYTES = 512 << 10,
    OBJECT_BYTES = 4000,
    CACHED = 5000,
    REQUESTS_PER_SECOND = 250,
    RUNS = 30,

    /* The callers of one function that allocates. */
    FILL = 1,
    REFRESH,
    LEAK,
};

typedef struct Program {
    Table *table;
    TableFile file;
    HeapTrends trends;
    Process process;
    double time;
    HeapSample cache[CACHED]; /* with no weight unless it was sampled */
} Program;

static const EstimatorSettings settings = { .weight_percent = 25, .padding = 3, .threshold_seconds = 0.01 };
static Program program;

static HeapSample allocate(uint64_t caller, uint64_t bytes)
{
    Table *table = program.table;
    uint32_t node =
        recorder_child(table, recorder_child(table, 0, table_frame(0, caller)), table_frame(0, 100));
    HeapSample sample = { sampler_weight(bytes, SAMPLE_BYTES), recorder_site(table, node, 0), 0, false };

    if (random_uniform(0, 1) > -expm1(-(double)bytes / SAMPLE_BYTES))
        return (HeapSample){ .site = 0 };
    recorder_count_birth(table, &sample);
    return sample;
}

static void start(bool is_attached)
{
    TableCapacity capacity = footprint_capacity(0);
    int fd = memfd_create("table", 0);

    ck_assert_int_eq(ftruncate(fd, sizeof(Table)), 0);
    program = (Program){ mmap(NULL, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
                         { .fd = fd },
                         .time = 1000 };
    program.process.status.anon_bytes = program.process.status.virtual_bytes = 30e6;
    recorder_init(program.table, &capacity, &(TableControl){ SAMPLE_BYTES, .enabled = true });
    table_annex(program.table)->attach_unix_seconds = is_attached;
    for (int i = 0; i < CACHED && !is_attached; i++)
        program.cache[i] = allocate(FILL, OBJECT_BYTES);
}

static void stop(void)
{
    heap_trends_done(&program.trends);
    munmap(program.table, sizeof(Table));
    close(program.file.fd);
}

static void serve_a_second(uint64_t leaked_bytes)
{
    TableHeader header;

    ck_assert_int_eq(table_read_header(program.file.fd, &header), 0);
    heap_trends_sample(&program.trends, &settings, program.time++, &program.process, &program.file, &header);
    for (int i = 0; i < REQUESTS_PER_SECOND; i++) {
        HeapSample *entry = &program.cache[random_range(0, CACHED - 1)];

        if (entry->weight.bytes > 0) {
            recorder_count_death(program.table, entry);
            recorder_count_late_death(program.table, entry);
        }
        *entry = allocate(REFRESH, OBJECT_BYTES);
        allocate(LEAK, leaked_bytes);
    }
    program.process.status.anon_bytes += (double)(REQUESTS_PER_SECOND * leaked_bytes);
    program.process.status.virtual_bytes = program.process.status.anon_bytes;
}

/* A bit for each caller that is said to grow. */
static unsigned blamed(void)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    unsigned callers = 0;

    ck_assert_int_eq(
        heap_trends_add_to_profile(&program.trends, &settings, program.time, &program.file, profile), 0);
    profile_narrow(profile, VIEW_GROWTH, 10);
    ck_assert_int_eq(profile_select(profile, VIEW_GROWTH, 10), 0);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const Node *caller =
            &profile->nodes.items[profile->nodes.items[profile->stacks.items[i].node].parent];

        callers |= 1U << profile->locations.items[caller->location].offset;
    }
    return callers;
}

/* Of the looks from the 15th second to the 150th. */
static void check_blame(bool is_attached, uint64_t leaked_bytes)
{
    int looks = 0, at_cache = 0, at_leak = 0;

    for (int run = 0; run < RUNS; run++) {
        start(is_attached);
        for (int second = 0; second < 150; second++) {
            serve_a_second(leaked_bytes);

            unsigned callers = second >= 15 && second % 3 == 0 ? (looks++, blamed()) : 0;
            at_cache += (callers & 1U << REFRESH) != 0;
            at_leak += (callers & 1U << LEAK) != 0;
            assert_that(second != 60 || (callers & 1U << LEAK) || leaked_bytes == 0, "run %d missed the leak",
                        run);
        }
        stop();
    }
    assert_that(at_cache <= looks / 100, "%d of %d looks blamed the cache", at_cache, looks);
    assert_that(at_leak >= (leaked_bytes > 0 ? looks * 95 / 100 : 0), "%d of %d looks found the leak",
                at_leak, looks);
}

TEST(a_cache_that_is_refreshed_from_another_site_is_not_blamed)
{
    check_blame(false, 0);
    check_blame(false, 2000);
}

TEST(nor_is_one_that_was_filled_before_the_agent_came)
{
    check_blame(true, 0);
    check_blame(true, 2000);
}

static void restart_daemon(void)
{
    heap_trends_done(&program.trends);
    program.trends = (HeapTrends){ 0 };
    heap_trends_restore(&program.trends, &program.file, program.time);
    serve_a_second(4000);
}

TEST(the_marks_outlast_the_daemon_unless_they_have_been_spoilt)
{
    start(false);
    for (int second = 0; second < 60; second++)
        serve_a_second(4000);
    heap_trends_save(&program.trends, &program.file);
    restart_daemon();
    ck_assert(blamed() & 1U << LEAK);

    for (int round = 0; round < 300; round++) {
        heap_trends_save(&program.trends, &program.file);
        random_bytes((char *)program.table + ANNEX_MEMORY_OFFSET + random_range(0, 700), 8);
        restart_daemon();
        ck_assert_uint_eq(blamed() & 1U, 0);
    }
    stop();
}
