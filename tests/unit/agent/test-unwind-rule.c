#include "harness.h"

#include "agent/native/unwind-rule.h"

enum {
    START = 0x1000
};

/* What every compiler puts in the common entry: CFA = rsp + 8, and the return address at CFA - 8. */
static const uint8_t on_entry[] = { 0x0c, 7, 8, 0x90, 1 };

static UnwindRule rule_at(const uint8_t *instructions, size_t size, uintptr_t offset)
{
    FrameProgram program = {
        .common_instructions = { on_entry, sizeof on_entry, false },
        .instructions = { instructions, size, false },
        .start = START,
        .code_factor = 1,
        .data_factor = (uint64_t)-8,
    };

    return unwind_rule_at(&program, START + offset);
}

#define RULE_AT(offset, ...) \
    rule_at((const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }), offset)

static void assert_rule(UnwindRule rule, int flags, int cfa_offset, int rbp_offset)
{
    assert_that(rule.flags == (RULE_VALID | flags) && rule.cfa_offset == cfa_offset &&
                    rule.rbp_offset == rbp_offset,
                "got flags %#x, CFA offset %d and rbp offset %d; expected %#x, %d and %d", rule.flags,
                rule.cfa_offset, rule.rbp_offset, RULE_VALID | flags, cfa_offset, rbp_offset);
}

TEST(the_rule_changes_with_each_instruction_of_a_prologue)
{
    /* push %rbp; mov %rsp, %rbp */
    static const uint8_t prologue[] = { 0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, 6 };

    assert_rule(rule_at(prologue, sizeof prologue, 0), 0, 8, 0);
    assert_rule(rule_at(prologue, sizeof prologue, 1), RULE_RBP_AT_CFA, 16, -16);
    assert_rule(rule_at(prologue, sizeof prologue, 3), RULE_RBP_AT_CFA, 16, -16);
    assert_rule(rule_at(prologue, sizeof prologue, 4), RULE_RBP_AT_CFA | RULE_CFA_FROM_RBP, 16, -16);
}

TEST(the_body_resumes_after_an_early_return)
{
    static const uint8_t function[] = { 0x0e, 16, 0x86, 2, 0x48, 0x0a, 0xc6, 0x0e, 8, 0x41, 0x0b };

    assert_rule(rule_at(function, sizeof function, 8), 0, 8, 0);
    assert_rule(rule_at(function, sizeof function, 9), RULE_RBP_AT_CFA, 16, -16);
}

TEST(an_entry_of_the_plt_pushes_a_word_at_its_eleventh_byte)
{
    for (uintptr_t offset = 0; offset < 64; offset++)
        assert_rule(RULE_AT(offset, 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22), 0,
                    offset % 16 < 11 ? 8 : 16, 0);
}

TEST(a_realigned_frame_loads_its_cfa)
{
    /* GCC's: CFA = *(rbp - 8), and rbp is saved at rbp. */
    assert_rule(RULE_AT(0, 0x10, 6, 2, 0x76, 0, 0x0f, 3, 0x76, 0x78, 0x06),
                RULE_CFA_FROM_RBP | RULE_CFA_INDIRECT | RULE_RBP_AT_RBP, -8, 0);

    /* OpenSSL's: CFA = *(rsp + 40) + 8. */
    UnwindRule rule = RULE_AT(0, 0x0f, 5, 0x77, 40, 0x06, 0x23, 8);
    assert_rule(rule, RULE_CFA_INDIRECT, 40, 0);
    ck_assert_int_eq(rule.cfa_addend, 8);
}

TEST(an_rbp_that_cannot_be_followed_is_lost_but_the_walk_goes_on)
{
    assert_rule(RULE_AT(0, 0x09, 6, 3), RULE_RBP_LOST, 8, 0);
    ck_assert_int_eq(RULE_AT(0, 0x86, 0xff, 0x7f).flags, RULE_VALID | RULE_RBP_LOST);
}

TEST(the_outermost_frame_and_what_is_not_understood_end_the_walk)
{
    ck_assert_int_eq(RULE_AT(0, 0x07, 16).flags, RULE_OUTERMOST);        /* no return address */
    ck_assert_int_eq(RULE_AT(0, 0x0d, 10).flags, 0);                     /* CFA from r10 */
    ck_assert_int_eq(RULE_AT(0, 0x0d, 0x87, 2).flags, 0);                /* from register 256 + 7 */
    ck_assert_int_eq(RULE_AT(0, 0x0f, 4, 0x77, 0, 0x06, 0x06).flags, 0); /* two loads */
    ck_assert_int_eq(RULE_AT(0, 0x0e, 0x80, 0x80, 0x80, 0x80, 0x10).flags, 0);
    ck_assert_int_eq(RULE_AT(0, 0x0a, 0x0a, 0x0a, 0x0a, 0x0a).flags, 0);
    ck_assert_int_eq(RULE_AT(0, 0x0b).flags, 0);
    ck_assert_int_eq(RULE_AT(0, 0x0e).flags, 0);
    ck_assert_int_eq(RULE_AT(0, 0x3f, 0).flags, 0);
}

/* An advance of 2^(8 * bytes) - 1 at most, or of 63 with no bytes. */
static uint8_t *put_advance(uint8_t *next, uint32_t distance, int form)
{
    size_t bytes = (size_t)1 << form >> 1;

    *next++ = form == 0 ? 0x40 | (int)distance : 1 + form;
    return mempcpy(next, &distance, bytes);
}

TEST(every_address_of_a_random_function_gets_its_own_row)
{
    static const int64_t longest[] = { 63, 255, 65535, 1 << 24 };

    for (int round = 0; round < 1000; round++) {
        uint8_t instructions[256], *next = instructions;
        uintptr_t ends[20], position = 0;
        int offsets[20];

        for (int row = 0; row < 20; row++) {
            int form = (int)random_range(0, 3);
            uint32_t length = (uint32_t)random_range(1, longest[form]);

            offsets[row] = (int)random_range(0, 16383);
            next = mempcpy(next, (uint8_t[]){ 0x0e, 0x80 | (offsets[row] & 0x7f), offsets[row] >> 7 }, 3);
            next = put_advance(next, length, form);
            ends[row] = position += length;
        }
        for (int row = 0; row < 20; row++) {
            size_t size = (size_t)(next - instructions);

            assert_rule(rule_at(instructions, size, row ? ends[row - 1] : 0), 0, offsets[row], 0);
            assert_rule(rule_at(instructions, size, ends[row] - 1), 0, offsets[row], 0);
        }
    }
}
