#include "base/pprof-format.h"
#include "cli/diff/names.h"
#include "cli/diff/saved-heap.h"
#include "harness.h"

enum {
    FUNCTIONS = 6,
    MAX_STACKS = 8,
    MAX_DEPTH = 5,
    FIRST_NAME = 5,
};

static const char *const strings[FIRST_NAME + FUNCTIONS] = {
    "", "inuse_objects", "count", "inuse_space", "bytes", "a", "b", "c", "d", "e", "f",
};

typedef struct Truth {
    uint64_t period;
    size_t count;
    struct {
        uint64_t values[2];
        size_t depth;
        uint64_t functions[MAX_DEPTH];
    } stacks[MAX_STACKS];
} Truth;

static void put_varint(Buffer *output, uint64_t value)
{
    do
        buffer_append(output, &(uint8_t){ (value & 0x7f) | (value > 0x7f ? 0x80 : 0) }, 1);
    while (value >>= 7);
}

static void put_number(Buffer *output, unsigned field, uint64_t value)
{
    put_varint(output, field << 3);
    put_varint(output, value);
}

/* Moves `message` into a field. */
static void put_message(Buffer *output, unsigned field, Buffer *message)
{
    put_varint(output, field << 3 | 2);
    put_varint(output, message->length);
    buffer_append(output, buffer_text(message), message->length);
    buffer_clear(message);
}

/* Packed, or not, or partly. */
static void put_list(Buffer *output, unsigned field, const uint64_t *values, size_t count)
{
    CLEANUP(buffer_done) Buffer packed = { 0 };
    size_t loose = (size_t)random_range(0, (int64_t)count);

    for (size_t i = 0; i < count; i++)
        if (i < loose)
            put_number(output, field, values[i]);
        else
            put_varint(&packed, values[i]);
    put_message(output, field, &packed);
}

static void put_head(Buffer *output, const Truth *truth, UNUSED const uint64_t *ids)
{
    CLEANUP(buffer_done) Buffer message = { 0 };

    for (uint64_t type = 1; type < FIRST_NAME; type += 2) {
        put_number(&message, VALUE_TYPE_UNIT, type + 1);
        put_number(&message, VALUE_TYPE_TYPE, type);
        put_message(output, PROFILE_SAMPLE_TYPE, &message);
    }
    put_number(output, PROFILE_PERIOD, truth->period);
    put_number(output, 99, random_bits()); /* from a later version of the format */
}

static void put_strings(Buffer *output, UNUSED const Truth *truth, UNUSED const uint64_t *ids)
{
    CLEANUP(buffer_done) Buffer message = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        buffer_append_text(&message, strings[i]);
        put_message(output, PROFILE_STRING, &message);
    }
}

static void put_code(Buffer *output, UNUSED const Truth *truth, const uint64_t *ids)
{
    CLEANUP(buffer_done) Buffer message = { 0 }, line = { 0 };

    for (size_t i = 0; i < FUNCTIONS; i++) {
        put_number(&line, LINE_FUNCTION_ID, ids[i]);
        put_number(&line, LINE_LINE, i + 10);
        put_message(&message, LOCATION_LINE, &line);
        put_number(&message, LOCATION_ID, ids[i]);
        put_message(output, PROFILE_LOCATION, &message);
        put_number(&message, FUNCTION_ID, ids[i]);
        put_number(&message, FUNCTION_NAME, FIRST_NAME + i);
        put_message(output, PROFILE_FUNCTION, &message);
    }
}

static void put_samples(Buffer *output, const Truth *truth, const uint64_t *ids)
{
    CLEANUP(buffer_done) Buffer message = { 0 };

    for (size_t i = 0; i < truth->count; i++) {
        uint64_t locations[MAX_DEPTH];

        for (size_t j = 0; j < truth->stacks[i].depth; j++)
            locations[j] = ids[truth->stacks[i].functions[j]];
        put_list(&message, SAMPLE_VALUE, truth->stacks[i].values, 2);
        put_list(&message, SAMPLE_LOCATION_ID, locations, truth->stacks[i].depth);
        put_message(output, PROFILE_SAMPLE, &message);
    }
}

/* With any IDs, and its parts in any order. */
static Truth write_random_profile(Buffer *output)
{
    void (*parts[])(Buffer *, const Truth *, const uint64_t *) = { put_head, put_strings, put_code,
                                                                   put_samples };
    Truth truth = { .period = (uint64_t)random_range(2, 1 << 20),
                    .count = (size_t)random_range(0, MAX_STACKS) };
    uint64_t ids[FUNCTIONS];

    for (size_t i = 0; i < FUNCTIONS; i++)
        ids[i] = (random_bits() >> random_range(0, 63) << 3) + i + 1;
    for (size_t i = 0; i < truth.count; i++) {
        truth.stacks[i].values[0] = (uint64_t)random_range(0, 1000);
        truth.stacks[i].values[1] = 1 + (random_bits() >> random_range(12, 63));
        truth.stacks[i].depth = (size_t)random_range(0, MAX_DEPTH);
        for (size_t j = 0; j < MAX_DEPTH; j++)
            truth.stacks[i].functions[j] = (uint64_t)random_range(0, FUNCTIONS - 1);
    }
    for (int64_t left = ARRAY_SIZE(parts); left > 0; left--) {
        int64_t chosen = random_range(0, left - 1);

        parts[chosen](output, &truth, ids);
        parts[chosen] = parts[left - 1];
    }
    return truth;
}

TEST(a_profile_reads_the_same_however_it_is_encoded)
{
    for (int round = 0; round < 500; round++) {
        CLEANUP(buffer_done) Buffer file = { 0 };
        CLEANUP(saved_heap_done) SavedHeap heap = { 0 };
        Truth truth = write_random_profile(&file);
        Error error = { "" };

        assert_that(saved_heap_parse(&heap, file.data, file.length, &error) == 0, "%s", error.message);
        assert_that(heap.sample_bytes == (double)truth.period && heap.stacks.count == truth.count, "head");
        for (size_t i = 0; i < truth.count; i++) {
            const SavedStack *stack = &heap.stacks.items[i];

            assert_that(stack->objects == (double)truth.stacks[i].values[0] &&
                            stack->bytes == (double)truth.stacks[i].values[1] &&
                            stack->depth == truth.stacks[i].depth,
                        "stack %zu", i);
            for (size_t j = 0; j < stack->depth; j++) {
                const SavedFrame *frame = saved_frame(&heap, stack, j);
                uint64_t function = truth.stacks[i].functions[j];

                assert_that(streq(frame->function, strings[FIRST_NAME + function]) &&
                                frame->line == function + 10,
                            "frame %zu of stack %zu", j, i);
            }
        }
    }
}

TEST(a_damaged_profile_is_refused_with_a_cause_or_is_whole_in_itself)
{
    int refused = 0;

    for (int round = 0; round < 3000; round++) {
        CLEANUP(buffer_done) Buffer file = { 0 };
        CLEANUP(saved_heap_done) SavedHeap heap = { 0 };
        Error error = { "" };

        write_random_profile(&file);
        size_t place = (size_t)random_range(1, (int64_t)file.length - 1),
               length = round % 2 ? place : file.length;
        file.data[place] = (char)random_bits();

        /* A block of just that size, so that a read past its end is caught. */
        CLEANUP(freep) char *copy = memcpy(malloc(length), file.data, length);
        int r = saved_heap_parse(&heap, copy, length, &error);

        assert_that(r == 0 || (r == -EBADMSG && skip_prefix(error.message, "it ")), "%d: %s", r,
                    error.message);
        refused += r < 0;
        for (size_t i = 0; r == 0 && i < heap.stacks.count; i++) {
            const SavedStack *stack = &heap.stacks.items[i];

            assert_that(stack->bytes > 0 && stack->site < (int)stack->depth, "stack %zu", i);
            for (size_t j = 0; j < stack->depth; j++)
                assert_that(strlen(saved_frame(&heap, stack, j)->function) < length, "frame %zu", j);
        }
    }
    ck_assert_int_gt(refused, 2000);
}

TEST(names_lose_only_what_changes_between_builds)
{
    static const struct {
        bool is_native;
        const char *name, *lasting;
    } names[] = {
        { true, "load.isra.0", "load" },
        { true, "load.constprop.3.part.1", "load" },
        { true, "load.cold", "load" },
        { true, "load.llvm.8123749817234", "load" },
        { true, "Cart::add [clone .isra.0]", "Cart::add" },
        { true, "Cart::add (.llvm.123)", "Cart::add" },
        { true, "shop::load::h5f0c6d1b2a3e4f70", "shop::load" },
        { true, "shop[5f0c6d1b2a3e4f70]::load::{closure#2}", "shop]::load::{closure}" },
        { true, "main::{lambda(int)#2}::operator()", "operator()" },
        { true, "call<main::$_12>", "call<main::>" },
        { true, "(anonymous namespace)::Cart::add<std::byte>", "add<std::byte>" },
        { true, "shop::head", "shop::head" },
        { true, "sha256", "sha256" },
        { true, "Grid<int [16]>::add", "Grid<int [16]>::add" },
        { false, "Shop.lambda$main$12", "Shop.lambda$main" },
        { false, "Shop$$Lambda$14/0x00007f12.run", "Shop$$Lambda.run" },
        { false, "Cache.cold", "Cache.cold" },
        { false, "main.load.func2.1", "main.load" },
        { false, "main.function", "main.function" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        CLEANUP(buffer_done) Buffer lasting = { 0 };

        append_lasting_name(&lasting, names[i].name, names[i].is_native);
        ck_assert_str_eq(buffer_text(&lasting), names[i].lasting);
    }
}
