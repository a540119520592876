#include "harness.h"

#include <limits.h>
#include <locale.h>
#include <wchar.h>

#include "base/text.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* Bytes that often combine into characters, both valid and nearly so. */
#define FRAGMENTS "a\n\x1b\x7f\x80\x8f\x90\x9b\xa0\xae\xbf\xc0\xc2\xe0\xe2\xed\xf0\xf4\xff"

static void use_utf8(void)
{
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
}

static bool libc_finds_valid(const char *text)
{
    return mbstowcs(NULL, text, 0) != (size_t)-1;
}

TEST(every_character_decodes_as_libc_encodes_it)
{
    use_utf8();
    for (uint32_t expected = 1; expected <= 0x10ffff; expected = expected == 0xd7ff ? 0xe000 : expected + 1) {
        char bytes[MB_LEN_MAX + 1] = "";
        uint32_t decoded = 0;
        size_t length = wcrtomb(bytes, (wchar_t)expected, NULL);

        assert_that(utf8_decode(bytes, &decoded) == length && decoded == expected, "U+%04X", expected);
    }
}

TEST(overlong_cut_and_out_of_range_sequences_are_invalid)
{
    static const char *const cases[] = {
        "\x80", "\xc0\x80", "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf",     "\xed\xa0\x80", "\xf4\x90\x80\x80",
        "\xc3", "\xe2\x82", "\xe2\x82z",    "\xf8\x88\x80\x80\x80",
    };
    uint32_t code_point;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(utf8_decode(cases[i], &code_point) == 0, "case %zu", i);
}

TEST(each_invalid_byte_is_replaced_and_the_rest_kept)
{
    char text[32];

    text_make_valid(text, sizeof text, "é\n\xff\xe2\x82");
    ck_assert_str_eq(text, "é\n" REPLACEMENT REPLACEMENT REPLACEMENT);
}

TEST(controls_and_direction_overrides_are_spelled_out)
{
    char text[64];

    // NOLINTNEXTLINE(misc-misleading-bidirectional): the override is the input under test
    text_make_printable(text, sizeof text, "日\n\x1b\x7f\xff\xc2\x9b\xe2\x80\xae");
    ck_assert_str_eq(text, "日\\n\\x1b\\x7f\\xff\\u009b\\u202e");
}

TEST(any_bytes_become_valid_text_that_is_cut_between_characters)
{
    use_utf8();
    for (int i = 0; i < 10000; i++) {
        char input[24], whole[3 * sizeof input], again[sizeof whole];
        size_t size = (size_t)random_range(1, sizeof input);
        CLEANUP(freep) char *cut = malloc(size);

        random_text(input, sizeof input, i % 2 ? FRAGMENTS : NULL);
        text_make_valid(whole, sizeof whole, input);
        text_make_valid(again, sizeof again, whole);
        text_make_valid(cut, size, input);
        assert_that(libc_finds_valid(whole) && streq(whole, again), "input %d is not mended", i);
        assert_that(libc_finds_valid(cut) && skip_prefix(whole, cut), "input %d is cut badly", i);
    }
}

TEST(any_bytes_become_text_without_control_characters)
{
    use_utf8();
    for (int i = 0; i < 10000; i++) {
        char input[24], output[4 * sizeof input];
        wchar_t wide[sizeof output];

        random_text(input, sizeof input, i % 2 ? FRAGMENTS : NULL);
        text_make_printable(output, sizeof output, input);
        assert_that(mbstowcs(wide, output, ARRAY_SIZE(wide)) != (size_t)-1, "input %d is invalid", i);
        for (const wchar_t *c = wide; *c; c++)
            assert_that(*c >= 0x20 && (*c < 0x7f || *c >= 0xa0), "input %d keeps U+%04X", i, (unsigned)*c);
    }
}

TEST(a_slip_resembles_the_name_and_another_word_does_not)
{
    ck_assert(text_resembles("intervall", "interval"));
    ck_assert(text_resembles("INTERVAL", "interval"));
    ck_assert(text_resembles("itnerval", "interval"));
    ck_assert(text_resembles("wb", "web"));
    ck_assert(!text_resembles("pss", "web"));
    ck_assert(!text_resembles("", "web"));
    ck_assert(!text_resembles("max_interval", "interval"));
}

TEST(trimming_removes_blanks_at_the_ends_only)
{
    char padded[] = " \ta b\r\n", blank[] = "  ";

    ck_assert_str_eq(text_trim(padded), "a b");
    ck_assert_str_eq(text_trim(blank), "");
}
