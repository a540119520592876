#include "harness.h"

#include "base/units.h"

typedef int Parser(const char *text, double *ret);

static void assert_parses(Parser *parse, const char *text, double expected)
{
    double value = NAN;

    ck_assert_msg(parse(text, &value) == 0 && fabs(value - expected) < 1e-9, "\"%s\" gave %g", text, value);
}

static void assert_refused(Parser *parse, const char *text, int expected)
{
    double value = 7;

    ck_assert_msg(parse(text, &value) == expected && value == 7, "\"%s\" was not refused", text);
}

static void assert_text(ShortText actual, const char *expected)
{
    ck_assert_str_eq(actual.text, expected);
}

TEST(whole_numbers_are_digits_only_and_within_their_limit)
{
    static const char *const malformed[] = { "", "-1", "+1", " 1", "1 ", "1.0", "0x1" };
    uint64_t value;

    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        ck_assert_int_eq(parse_unsigned(malformed[i], 100, &value), -EINVAL);
    ck_assert_int_eq(parse_unsigned("18446744073709551616", UINT64_MAX, &value), -ERANGE);
    ck_assert_int_eq(parse_unsigned("101", 100, &value), -ERANGE);
    ck_assert_int_eq(parse_unsigned("0100", 100, &value), 0);
    ck_assert_uint_eq(value, 100);
}

TEST(decimals_have_no_sign_exponent_or_separator)
{
    static const char *const malformed[] = {
        "", ".", "1.", "-1", "1e3", "0x10", "nan", "inf", "1,5", "1.2.3"
    };

    assert_parses(parse_decimal, "3", 3);
    assert_parses(parse_decimal, "2.5", 2.5);
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_refused(parse_decimal, malformed[i], -EINVAL);
}

TEST(sizes_are_in_powers_of_1024)
{
    static const char *const malformed[] = { "", "M", "-1M", "1X", "1iB", "1MM", "1MiBs", "1e3" };

    assert_parses(parse_size, "4096", 4096);
    assert_parses(parse_size, "1k", 1024);
    assert_parses(parse_size, "512M", 536870912);
    assert_parses(parse_size, "1.5GiB", 1610612736);
    assert_parses(parse_size, "2 TB", 2199023255552);
    assert_refused(parse_size, "8388608T", -ERANGE);
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_refused(parse_size, malformed[i], -EINVAL);
}

TEST(durations_need_units_in_falling_order)
{
    static const char *const malformed[] = { "", "5", "s", "-1s", "1w", "1s1m", "1s1s", "1h30", "1e3s" };

    assert_parses(parse_duration, "0", 0);
    assert_parses(parse_duration, "250ms", 0.25);
    assert_parses(parse_duration, "1.5m", 90);
    assert_parses(parse_duration, "1h30m", 5400);
    assert_parses(parse_duration, "2d", 172800);
    assert_refused(parse_duration, "36501d", -ERANGE);
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_refused(parse_duration, malformed[i], -EINVAL);
}

TEST(sizes_are_written_in_the_largest_unit_that_fits)
{
    assert_text(format_size(0), "0 B");
    assert_text(format_size(1023), "1023 B");
    assert_text(format_size(1024), "1.0 KiB");
    assert_text(format_size(MIB - 1), "1.0 MiB");
    assert_text(format_size(-1.5 * GIB), "-1.5 GiB");
    assert_text(format_size(0x1p64), "16.0 EiB");
}

TEST(durations_are_written_in_at_most_two_units)
{
    assert_text(format_duration(0), "0s");
    assert_text(format_duration(0.25), "250ms");
    assert_text(format_duration(0.9999), "1s");
    assert_text(format_duration(59.6), "1m");
    assert_text(format_duration(12005), "3h 20m");
    assert_text(format_duration(90000), "1d 1h");
}

TEST(written_sizes_and_durations_read_back_nearly_the_same)
{
    for (int i = 0; i < 10000; i++) {
        double bytes = round(pow(2, random_uniform(0, 49))), seconds = round(pow(10, random_uniform(0, 8)));
        ShortText size = format_size(bytes), duration = format_duration(seconds);
        double value;

        assert_that(parse_size(size.text, &value) == 0 && fabs(value - bytes) <= 0.05 * bytes,
                    "%.0f became %s", bytes, size.text);
        assert_that(parse_duration(duration.text, &value) == 0 && fabs(value - seconds) <= 0.05 * seconds,
                    "%.0f became %s", seconds, duration.text);
    }
}

TEST(random_text_never_parses_to_a_negative_or_infinite_value)
{
    static Parser *const parsers[] = { parse_decimal, parse_size, parse_duration };

    for (int i = 0; i < 30000; i++) {
        char text[8];
        double value;

        random_text(text, sizeof text, "0199.. -exnaifKMGiBdhms");
        if (parsers[i % 3](text, &value) == 0)
            assert_that(isfinite(value) && value >= 0, "\"%s\" gave %g", text, value);
    }
}
