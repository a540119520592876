#include "procfs/go/variables.h"

#include "procfs/go/functions.h"

enum {
    MAX_CODE_BYTES = 1024,
    MAX_USES = 32,

    /* From the start of gcController to its member heapLive. */
    MIN_LIVE_OFFSET = 0x40,
    MAX_LIVE_OFFSET = 0x100,
};

enum {
    TAKE_SAMPLE,
    FLUSH_BUCKETS,
    FLUSH_CYCLE,
    START_COLLECTOR,
    VISIT_GOROUTINES,
    TEST_TRIGGER,
    MAIN,
    READER,
    OLD_READER,
    FUNCTION_COUNT,
};

static const char *const function_names[FUNCTION_COUNT] = {
    [TAKE_SAMPLE] = "runtime.profilealloc",
    [FLUSH_BUCKETS] = "runtime.mProf_FlushLocked",
    [FLUSH_CYCLE] = "runtime.mProf_Flush",
    [START_COLLECTOR] = "runtime.gcinit",
    [VISIT_GOROUTINES] = "runtime.forEachG",
    [TEST_TRIGGER] = "runtime.gcTrigger.test",
    [MAIN] = "runtime.main",
    [READER] = "runtime.memProfileInternal",
    [OLD_READER] = "runtime.MemProfile",
};

/* The addresses of the variables that a function uses, in the order of its code. */
typedef struct Uses {
    uint64_t items[MAX_USES];
    size_t count;
} Uses;

/* A 64-bit mov or lea, relative to the next instruction. */
static uint64_t decode_x86(const uint8_t code[static 8], uint64_t address)
{
    int32_t distance;

    memcpy(&distance, code + 3, sizeof distance);
    return (code[0] & ~4) == 0x48 && (code[1] == 0x8b || code[1] == 0x8d) && (code[2] & 0xc7) == 0x05
               ? address + 7 + (uint64_t)(int64_t)distance
               : 0;
}

/* adrp, and then an add or a 64-bit ldr on its register. */
static uint64_t decode_arm(const uint8_t code[static 8], uint64_t address)
{
    uint32_t words[2];

    memcpy(words, code, sizeof words);
    bool adds = words[1] >> 22 == 0x244, loads = words[1] >> 22 == 0x3e5;
    if (address % 4 != 0 || (words[0] & 0x9f000000) != 0x90000000 ||
        (words[1] >> 5 & 31) != (words[0] & 31) || !(adds || loads))
        return 0;

    uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
    pages -= (pages & 1 << 20) << 1;
    return (address & ~UINT64_C(0xfff)) + (pages << 12) + ((words[1] >> 10 & 0xfff) << (loads ? 3 : 0));
}

static Uses find_uses(GoImage *image, GoSpan function, GoSpan within)
{
    uint8_t code[MAX_CODE_BYTES + 8];
    Uses uses = { .count = 0 };

    go_file_read(image, function.start, code, sizeof code);
    for (size_t i = 0; i < MIN(function.end - function.start, MAX_CODE_BYTES) && uses.count < MAX_USES; i++) {
        uint64_t address = image->machine == EM_X86_64    ? decode_x86(code + i, function.start + i)
                           : image->machine == EM_AARCH64 ? decode_arm(code + i, function.start + i)
                                                          : 0;

        if (address != 0 && go_span_has(within, address))
            uses.items[uses.count++] = address;
    }
    return uses;
}

/* memmon writes to this one, so there must be no other that it could be. Go 1.19 sets it as it starts, and
 * there it is the second of the two variables that the function has. */
static uint64_t find_sample_bytes(GoImage *image, GoSpan function, GoSpan zeros)
{
    Uses uses = find_uses(image, function, image->is_old ? zeros : image->module.plain_data);

    if (image->is_old)
        return uses.count == 2 && go_span_has(image->module.plain_zeros, uses.items[1]) ? uses.items[1] : 0;
    for (size_t i = 1; i < uses.count; i++)
        if (uses.items[i] != uses.items[0])
            return 0;
    return uses.items[0];
}

static void find_controller(Uses uses, GoVariables *variables)
{
    for (size_t i = 1; i < uses.count; i++) {
        uint64_t offset = uses.items[i] - uses.items[i - 1];

        if (offset >= MIN_LIVE_OFFSET && offset <= MAX_LIVE_OFFSET) {
            variables->controller = uses.items[i - 1];
            variables->heap_live = uses.items[i];
        }
    }
}

int go_find_variables(GoImage *image, GoVariables *ret)
{
    const GoModule *module = &image->module;
    GoSpan functions[FUNCTION_COUNT], zeros = { module->zeros.start, module->plain_zeros.end };

    go_find_runtime_functions(image, function_names, FUNCTION_COUNT, functions);
    *ret = (GoVariables){
        .sample_bytes = find_sample_bytes(image, functions[TAKE_SAMPLE], zeros),
        .buckets = find_uses(image, functions[FLUSH_BUCKETS], zeros).items[0],
        .cycle = find_uses(image, functions[FLUSH_CYCLE], zeros).items[0],
        .sweepers = find_uses(image, functions[START_COLLECTOR], zeros).items[0],
        .goroutines = find_uses(image, functions[VISIT_GOROUTINES], module->zeros).items[0],
        .main = functions[MAIN].start,
        .has_own_reader = functions[READER].start != 0 || functions[OLD_READER].start != 0,
    };
    find_controller(find_uses(image, functions[TEST_TRIGGER], zeros), ret);
    return ret->sample_bytes && ret->buckets && ret->cycle && ret->sweepers && ret->goroutines &&
                   ret->controller && ret->main
               ? 0
               : -EPROTO;
}
