#include "harness.h"

#include "base/buffer.h"

TEST(an_empty_buffer_reads_as_empty_text)
{
    CLEANUP(buffer_done) Buffer buffer = { 0 };

    ck_assert_str_eq(buffer_text(&buffer), "");
    buffer_printf(&buffer, "%s %d", "abc", 12);
    ck_assert_str_eq(buffer_text(&buffer), "abc 12");
    buffer_clear(&buffer);
    ck_assert_str_eq(buffer_text(&buffer), "");
}

TEST(appends_of_any_size_are_kept_in_order_and_terminated)
{
    CLEANUP(buffer_done) Buffer buffer = { 0 };
    char expected[65536], piece[100];
    size_t length = 0;

    while (length + sizeof piece < sizeof expected) {
        random_text(piece, sizeof piece, NULL);
        if (random_range(0, 1))
            buffer_append_text(&buffer, piece);
        else
            buffer_printf(&buffer, "%s", piece);
        length = (size_t)(stpcpy(expected + length, piece) - expected);
        assert_that(buffer.length == length && streq(buffer.data, expected), "differs at %zu", length);
    }
}

TEST(a_failed_buffer_drops_later_appends)
{
    CLEANUP(buffer_done) Buffer buffer = { 0 };

    buffer_append_text(&buffer, "kept");
    buffer.failed = true;
    buffer_append_text(&buffer, "dropped");
    buffer_printf(&buffer, "dropped");
    buffer_append_number(&buffer, 1, 0);
    ck_assert_str_eq(buffer_text(&buffer), "kept");
}

TEST(numbers_have_no_exponent_no_final_zeros_and_no_negative_zero)
{
    static const struct {
        double value;
        unsigned decimals;
        const char *text;
    } cases[] = {
        { 0, 3, "0" },
        { -0.0001, 3, "0" },
        { 0.05, 3, "0.05" },
        { -1.5, 3, "-1.5" },
        { 0.9996, 3, "1" },
        { 100, 6, "100" },
        { 0.000001, 6, "0.000001" },
        { 1700000000.123, 3, "1700000000.123" },
        { 1e15, 0, "1000000000000000" },
        { 0x1p53 - 1, 0, "9007199254740991" },
        { 0x1p64, 3, "18446744073709551616" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_done) Buffer buffer = { 0 };
        buffer_append_number(&buffer, cases[i].value, cases[i].decimals);
        ck_assert_str_eq(buffer.data, cases[i].text);
    }
}

TEST(any_number_reads_back_to_within_its_last_place)
{
    CLEANUP(buffer_done) Buffer buffer = { 0 };

    for (int i = 0; i < 50000; i++) {
        double value = random_uniform(-1, 1) * pow(10, random_uniform(-8, 20));
        unsigned decimals = (unsigned)random_range(0, 6);
        double scale = pow(10, decimals);

        /* Past 2^52 places the fraction is dropped. */
        double tolerance = fabs(value) * scale < 0x1p52 ? 0.5 / scale + fabs(value) * 0x1p-50 : 0.5;
        buffer_clear(&buffer);
        buffer_append_number(&buffer, value, decimals);
        assert_that(fabs(strtod(buffer.data, NULL) - value) <= tolerance, "%.17g became %s", value,
                    buffer.data);
    }
}

TEST(a_growing_array_keeps_its_elements)
{
    CLEANUP(freep) size_t *array = NULL;
    size_t capacity = 0;

    for (size_t i = 0; i < 1000; i++) {
        assert_that(array_reserve(&array, &capacity, i + 1, sizeof *array) == 0 && capacity > i, "no room");
        array[i] = i;
    }
    for (size_t i = 0; i < 1000; i++)
        assert_that(array[i] == i, "element %zu changed", i);
}
