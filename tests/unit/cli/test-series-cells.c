#include "harness.h"

#include <stdio.h>
#include <time.h>

#include "base/units.h"
#include "cli/replay/cells.h"
#include "cli/replay/heading.h"

TEST(a_random_date_in_any_zone_agrees_with_the_c_library)
{
    static const char *const formats[] = { "%FT%T",       "%F %T",           "%Y/%m/%d %T", "%Y%m%dT%H%M%S",
                                           "%d.%m.%Y %T", "%a, %d %b %Y %T", "%B %d, %Y %T" };

    for (int round = 0; round < 5000; round++) {
        int offset = (int)random_range(-48, 56) * 15, milliseconds = (int)random_range(0, 999);
        time_t truth = random_range(0, INT32_MAX - 86400), local = truth + offset * 60;
        char text[64];
        struct tm parts;
        double seconds;

#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        size_t length =
            strftime(text, sizeof text, formats[round % ARRAY_SIZE(formats)], gmtime_r(&local, &parts));
        snprintf(text + length, sizeof text - length, ".%03d%c%02d%s%02d", milliseconds,
                 offset < 0 ? '-' : '+', abs(offset) / 60, random_range(0, 1) ? ":" : "", abs(offset) % 60);
        assert_that(date_parse(text, &(Notation){ 0 }, &seconds) == TIME_ZONED, "%s", text);
        assert_that(seconds == ((double)truth * 1000 + milliseconds) / 1000, "%s is %f", text, seconds);
    }
}

TEST(a_random_date_with_slashes_is_read_rightly_or_is_in_doubt)
{
    static const char *const formats[] = { "%d/%m/%Y %R", "%m/%d/%Y %I:%M %p", "%d/%m/%y %R", "%m/%d/%y %R" };

    for (int round = 0; round < 2000; round++) {
        time_t truth = 60 * random_range(0, INT32_MAX / 60);
        Notation unknown = { 0 }, known = { .date_orders = round % 2 ? MONTH_FIRST : DAY_FIRST };
        char text[64];
        struct tm parts;
        double seconds;

        strftime(text, sizeof text, formats[round % 4], gmtime_r(&truth, &parts));
        assert_that(date_parse(text, &unknown, &seconds) && (seconds == truth || unknown.doubt.message[0]),
                    "%s", text);
        assert_that(date_parse(text, &known, &seconds) && seconds == truth && !known.doubt.message[0], "%s",
                    text);
    }
}

TEST(impossible_dates_are_refused)
{
    static const char *const cases[] = {
        "2026-02-29",       "2100-02-29",       "2026-13-01",    "2026-04-31",
        "2026-01-31T24:00", "2026-01-31 14:60", "2026-01-31 14", "2026-01-31T",
        "13/13/2026",       "Jan 31",           "20260131",      "2026-01-31 14:05 soon",
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(date_style(cases[i]) == TIME_NUMBER, "%s", cases[i]);
}

TEST(the_first_unix_time_decides_the_unit_of_all)
{
    static const char *const spellings[] = { "1769868300.125", "1769868300125", "1769868300125000",
                                             "1769868300125000000", "1.769868300125E+12" };
    double seconds;
    Error error;

    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        Notation notation = { 0 };

        ck_assert_int_eq(cell_parse_time(spellings[i], &notation, &seconds, &error), 0);
        ck_assert_double_eq(seconds, 1769868300.125);
        if (i == 0)
            ck_assert_int_eq(cell_parse_time(spellings[1], &notation, &seconds, &error), -EBADMSG);
    }
}

/* Whatever the locale, a number is read as it was meant or refused; and only 1,234 and 1.234 are refused. */
TEST(a_random_number_in_any_locale_is_never_misread)
{
    static const struct {
        const char *group;
        char mark;
    } locales[] = { { "", '.' }, { "", ',' }, { ",", '.' }, { ".", ',' }, { "\u202f", ',' }, { "'", '.' } };

    for (int round = 0; round < 20000; round++) {
        int64_t locale = random_range(0, ARRAY_SIZE(locales) - 1), decimals = random_range(0, 4);
        Notation notation = { .point_may_group = true };
        char plain[32], text[64], *end = text;
        double bytes;
        Error error;

        snprintf(plain, sizeof plain, "%.*f", (int)decimals, pow(10, random_uniform(-1, 11)));
        size_t whole = strcspn(plain, ".");
        for (size_t i = 0; plain[i]; i++) {
            if (i > 0 && i < whole && (whole - i) % 3 == 0)
                end = stpcpy(end, locales[locale].group);
            *end++ = i == whole ? locales[locale].mark : plain[i];
        }
        *end = '\0';

        if (cell_parse_size(text, 1, &notation, &bytes, &error) < 0 || notation.doubt.message[0]) {
            assert_that(end - text >= 5 && end - text <= 7 && strchr(".,", end[-4]), "%s", text);
            notation.decimal_mark = locales[locale].mark;
            assert_that(cell_parse_size(text, 1, &notation, &bytes, &error) == 1, "%s", error.message);
        }
        assert_that(bytes == strtod(plain, NULL), "%s is %f", text, bytes);
    }
}

TEST(si_changes_only_the_units_that_can_mean_either)
{
    Notation plain = { 0 }, si = { .si = true };

    ck_assert(unit_bytes("M", &si) == MIB && unit_bytes("MiB", &si) == MIB &&
              unit_bytes("Gi", &plain) == GIB);
    ck_assert(unit_bytes("MB", &si) == 1e6 && unit_bytes("kilobytes", &si) == 1e3);
    ck_assert(!plain.doubtful_unit && !si.doubtful_unit);
    ck_assert(unit_bytes("MB", &plain) == MIB && plain.doubtful_unit);
}

TEST(a_heading_names_a_unit_but_a_label_or_a_pod_does_not)
{
    static const struct {
        const char *heading;
        double bytes;
    } cases[] = {
        { "MiB", MIB },
        { "RSS [G]", GIB },
        { "rss_bytes (MiB)", MIB },
        { "memory-mb", MIB },
        { "heapUsedKiB", KIB },
        { "rss_kbytes", KIB },
        { "GB used", GIB },
        { "rss_bytes", 1 },
        { "memory", 0 },
        { "api-gb-0", 0 },
        { "x{zone=\"gb\"}", 0 },
        { "series G", 0 },
        { "mariadb", 0 },
        { "InfluxDB", 0 },
        { "{", 0 },
        { "eu-west-gb", 0 },
        { "memory (avg)", 0 },
        { "RSS (Mo)", UNIT_UNKNOWN },
        { "memory %", UNIT_NO_SIZE },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(heading_bytes(cases[i].heading, &(Notation){ 0 }) == cases[i].bytes, "%s",
                      cases[i].heading);
    ck_assert(heading_seconds("elapsed_ms") == 1e-3 && heading_seconds("t (h)") == 3600);
    ck_assert(heading_seconds("Time (UTC)") == 0);
}
