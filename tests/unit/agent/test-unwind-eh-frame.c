#include "guarded.h"

#include "agent/native/unwind-eh-frame.h"

enum {
    AREA_BYTES = 64 << 10,
    FUNCTIONS = 5,
    FIRST_FUNCTION = 0x1000, /* from the start of the image */
    FUNCTION_SPACING = 0x100,
    FUNCTION_BYTES = 0x80,
};

typedef struct __attribute__((packed)) FunctionEntry {
    uint32_t length, distance_to_common;
    int32_t start, size;
    uint8_t rest[8];
} FunctionEntry;

/* .eh_frame_hdr and .eh_frame, as for C++. Function n has a frame of 16 + 8n bytes. */
typedef struct __attribute__((packed)) Image {
    uint8_t encodings[4];
    int32_t section, count, table[FUNCTIONS][2];
    uint32_t common_length, common_id;
    uint8_t common[24];
    FunctionEntry entries[FUNCTIONS];
} Image;

static Image make_image(void)
{
    Image image = {
        .encodings = { 1, 0x1b, 0x03, 0x3b },
        .count = FUNCTIONS,
        .common_length = 28,
        .common = { 1, 'z', 'P', 'L', 'R',  0,    1,    0x78, 16, 7,    0x9b,
                    0, 0,   0,   0,   0x1b, 0x1b, 0x0c, 7,    8,  0x90, 1 },
    };

    for (int n = 0; n < FUNCTIONS; n++) {
        int at = (int)(offsetof(Image, entries) + n * sizeof(FunctionEntry));

        image.table[n][0] = FIRST_FUNCTION + n * FUNCTION_SPACING;
        image.table[n][1] = at;
        image.entries[n] = (FunctionEntry){
            .length = sizeof(FunctionEntry) - 4,
            .distance_to_common = at + 4 - offsetof(Image, common_length),
            .start = image.table[n][0] - (at + 8),
            .size = FUNCTION_BYTES,
            .rest = { 4, 0, 0, 0, 0, 0x0e, 16 + 8 * n },
        };
    }
    return image;
}

static UnwindRule look_up(const void *image, size_t size, int64_t offset)
{
    Reader reader = { .next = image, .left = size };
    uintptr_t address = (uintptr_t)image + offset;
    FrameProgram program;

    if (!eh_frame_parse(reader, eh_frame_search(reader, address), address, &program))
        return (UnwindRule){ 0 };
    return unwind_rule_at(&program, address);
}

TEST(an_address_finds_its_function_and_a_gap_finds_none)
{
    Image image = make_image();

    for (int offset = -FUNCTION_SPACING; offset < (FUNCTIONS + 1) * FUNCTION_SPACING; offset++) {
        int n = offset / FUNCTION_SPACING;
        bool covered = offset >= 0 && n < FUNCTIONS && offset % FUNCTION_SPACING < FUNCTION_BYTES;
        UnwindRule rule = look_up(&image, sizeof image, FIRST_FUNCTION + offset);

        assert_that(rule.cfa_offset == (covered ? 16 + 8 * n : 0), "%d gave %d", offset, rule.cfa_offset);
    }
}

TEST(an_image_that_is_cut_short_is_refused)
{
    uint8_t *end = map_guarded(AREA_BYTES) + AREA_BYTES;
    Image image = make_image();

    for (size_t size = 0; size <= sizeof image; size++) {
        UnwindRule rule = look_up(memcpy(end - size, &image, size), size, image.table[FUNCTIONS - 1][0]);

        assert_that(rule.flags == (size == sizeof image ? RULE_VALID : 0), "%zu bytes", size);
    }
}

TEST(a_damaged_image_is_never_read_beyond_its_ends)
{
    uint8_t *area = map_guarded(AREA_BYTES);
    Image image = make_image();
    int rounds = 200000, valid = 0;

    for (int round = 0; round < rounds; round++) {
        uint8_t *copy = memcpy(round % 2 ? area : area + AREA_BYTES - sizeof image, &image, sizeof image);

        for (int64_t damage = random_range(1, 8); damage > 0; damage--)
            copy[random_range(0, sizeof image - 1)] = (uint8_t)random_bits();
        valid += look_up(copy, sizeof image, image.table[round % FUNCTIONS][0] + 9).flags & RULE_VALID;
    }
    ck_assert(valid > rounds / 20 && valid < rounds - rounds / 20);
}

TEST(random_instructions_are_never_read_beyond_their_end)
{
    uint8_t *end = map_guarded(AREA_BYTES) + AREA_BYTES;
    Image image = make_image();
    int valid = 0;

    for (int round = 0; round < 200000; round++) {
        size_t size = (size_t)random_range(1, 24);
        FrameProgram program = {
            .common_instructions = { image.common + 17, 5, false },
            .instructions = { end - size, size, false },
            .code_factor = round % 2 ? 1 : random_bits(),
            .data_factor = (uint64_t)-8,
        };

        /* Small bytes are the opcodes with operands, and lengths that fit. */
        for (uint8_t *byte = end - size; byte < end; byte++)
            *byte = (uint8_t)random_range(0, random_range(0, 2) ? 0x16 : 0xff);
        valid += unwind_rule_at(&program, random_bits() % 999).flags & RULE_VALID;
    }
    ck_assert_int_gt(valid, 1000);
}
