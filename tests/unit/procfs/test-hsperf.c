#include "harness.h"

#include <endian.h>
#include <stdio.h>

#include "base/units.h"
#include "procfs/hsperf.h"

enum {
    ENTRY_BYTES = 160,
    DATA_OFFSET = 80,
    ACCESSIBLE_OFFSET = 7,
};

static struct {
    uint8_t bytes[8192];
    uint32_t size;
    uint32_t entries;
} file;

static void put(uint32_t offset, uint32_t value)
{
    memcpy(file.bytes + offset, &value, sizeof value);
}

static void begin_file(void)
{
    const uint8_t start[] = { 0xca, 0xfe, 0xc0, 0xc0, BYTE_ORDER == LITTLE_ENDIAN, 2, 0, 1 };

    memset(&file, 0, sizeof file);
    memcpy(file.bytes, start, sizeof start);
    put(24, file.size = 32);
}

static void add_entry(const char *name, char type, const void *data, uint32_t length)
{
    put(file.size, ENTRY_BYTES);
    put(file.size + 4, 20);
    put(file.size + 8, type == 'B' ? length : 0);
    file.bytes[file.size + 12] = (uint8_t)type;
    put(file.size + 16, DATA_OFFSET);
    snprintf((char *)file.bytes + file.size + 20, DATA_OFFSET - 20, "%s", name);
    memcpy(file.bytes + file.size + DATA_OFFSET, data, length);
    file.size += ENTRY_BYTES;
    put(28, ++file.entries);
}

static void add_number(const char *name, int64_t value)
{
    add_entry(name, 'J', &value, sizeof value);
}

static void add_text(const char *name, const char *text)
{
    add_entry(name, 'B', text, (uint32_t)strlen(text) + 1);
}

static void make_generational(const char *young_name, int64_t old_used)
{
    begin_file();
    add_text("sun.gc.generation.0.name", young_name);
    add_number("sun.gc.generation.0.maxCapacity", 500);
    add_number("sun.gc.generation.0.capacity", 400);
    add_text("sun.gc.generation.0.space.0.name", "eden");
    add_number("sun.gc.generation.0.space.0.used", 300);
    add_number("sun.gc.generation.0.space.0.capacity", 350);
    add_number("sun.gc.generation.0.space.2.used", 20);
    add_number("sun.gc.generation.1.maxCapacity", 1000);
    add_number("sun.gc.generation.1.capacity", 1000);
    add_number("sun.gc.generation.1.space.0.used", old_used);
    add_number("sun.gc.collector.0.invocations", 7);
    add_number("sun.gc.collector.1.invocations", 2);
    add_number("sun.gc.metaspace.used", 5);
    add_number("sun.gc.metaspace.maxCapacity", 1 << 30);
}

static Hsperf parse(void)
{
    Hsperf result;

    ck_assert_int_eq(hsperf_parse(file.bytes, file.size, &result), 0);
    return result;
}

TEST(fixed_generations_add_up_to_the_limit_and_shared_ones_do_not)
{
    make_generational("new", 100);
    Hsperf fixed = parse();
    ck_assert_double_eq(fixed.reading.heap.used_bytes, 420);
    ck_assert_double_eq(fixed.reading.heap.committed_bytes, 1400);
    ck_assert_double_eq(fixed.reading.heap.limit_bytes, 1500);
    ck_assert_double_eq(fixed.tenured_bytes, 120);
    ck_assert_double_eq(fixed.reading.collections, 9);
    ck_assert_double_eq(fixed.reading.full_collections, 2);

    make_generational("young", 100);
    ck_assert_double_eq(parse().reading.heap.limit_bytes, 1000);
}

TEST(eden_is_not_discounted_once_the_old_generation_is_full)
{
    make_generational("new", 990);
    ck_assert_double_nan(parse().tenured_bytes);
}

TEST(a_collection_counts_only_when_it_has_ended)
{
    make_generational("new", 100);
    add_number("sun.gc.collector.1.lastEntryTime", 50);
    add_number("sun.gc.collector.1.lastExitTime", 40);
    ck_assert_double_eq(parse().reading.full_collections, 1);
}

TEST(the_pauses_of_shenandoah_are_no_full_collections)
{
    make_generational("Young", 100);
    add_text("sun.gc.collector.1.name", "Shenandoah full");
    ck_assert_double_eq(parse().reading.full_collections, 0);
    ck_assert_double_eq(parse().reading.concurrent_collections, 2);
}

TEST(the_limit_of_metaspace_is_its_last_flag_and_never_its_reservation)
{
    make_generational("new", 100);
    ck_assert_double_nan(parse().reading.metaspace.limit_bytes);
    add_text("java.rt.vmArgs", "-XX:MaxMetaspaceSize=1g -Xmx1g -XX:MaxMetaspaceSize=64m -ea");
    ck_assert_double_eq(parse().reading.metaspace.limit_bytes, 64 * MIB);
}

TEST(a_jvm_that_is_starting_is_told_from_a_file_with_no_heap)
{
    Hsperf result;

    begin_file();
    ck_assert_int_eq(hsperf_parse(file.bytes, file.size, &result), -EBADMSG);
    file.bytes[ACCESSIBLE_OFFSET] = 0;
    ck_assert_int_eq(hsperf_parse(file.bytes, file.size, &result), -EAGAIN);
}

/* In a block of its exact size, so that the sanitizer sees a read past the end. */
static int parse_copy(size_t size, Hsperf *ret)
{
    CLEANUP(freep) void *copy = malloc(size + (size == 0));

    return hsperf_parse(memcpy(copy, file.bytes, size), size, ret);
}

TEST(every_truncation_is_refused)
{
    Hsperf result;

    make_generational("new", 100);
    for (size_t size = 0; size < file.size; size++)
        assert_that(parse_copy(size, &result) == -EBADMSG, "%zu bytes pass", size);
}

TEST(a_garbled_file_is_refused_or_gives_finite_figures)
{
    for (int round = 0; round < 5000; round++) {
        Hsperf result;

        make_generational("new", 100);
        for (int64_t words = random_range(1, 20); words > 0; words--)
            put(4 * (uint32_t)random_range(2, file.size / 4 - 1),
                (uint32_t)(random_bits() >> random_range(32, 63)));
        int r = parse_copy(file.size, &result);
        assert_that(r == -EBADMSG || (r == 0 && result.reading.heap.used_bytes >= 0 &&
                                      isfinite(result.reading.collections)),
                    "round %d", round);
    }
}
