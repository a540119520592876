#include "harness.h"

#include <inttypes.h>
#include <stdio.h>

#include "procfs/scan.h"

TEST(any_number_is_read_and_the_cursor_left_after_it)
{
    for (int i = 0; i < 10000; i++) {
        uint64_t expected = i == 0 ? UINT64_MAX : random_bits() >> random_range(0, 63), value;
        char text[32];
        const char *cursor = text;

        snprintf(text, sizeof text, "\t %" PRIu64 " kB", expected);
        assert_that(scan_number(&cursor, &value) && value == expected && streq(cursor, " kB"), "%s", text);
    }
}

TEST(a_missing_or_overflowing_number_leaves_the_cursor_alone)
{
    static const char *const cases[] = {
        "", " ", "-1", "\n1", "18446744073709551616", "99999999999999999999"
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *cursor = cases[i];
        uint64_t value;
        ck_assert(!scan_number(&cursor, &value));
        ck_assert_ptr_eq(cursor, cases[i]);
    }
}

TEST(words_are_skipped_within_one_line)
{
    const char *cursor = " a  -1 c\nd";

    ck_assert(!scan_skip_words(&cursor, 4));
    ck_assert(scan_skip_words(&cursor, 2));
    ck_assert_str_eq(cursor, " c\nd");
}

TEST(a_key_is_found_only_at_the_start_of_a_line)
{
    ck_assert_pstr_eq(scan_find_line("Name:\tUid: 0\nUid: 5\n", "Uid:"), " 5\n");
    ck_assert_ptr_null(scan_find_line("Name:\tUid: 0\n", "Uid:"));
    ck_assert_ptr_null(scan_find_line("", "Uid:"));
}

typedef struct Sizes {
    double resident, anon, empty, absent;
} Sizes;

TEST(keys_are_read_in_any_order_and_missing_ones_are_unknown)
{
    static const ScanKey keys[] = {
        SCAN_KEY("VmRSS:", Sizes, resident),
        SCAN_KEY("anon ", Sizes, anon),
        SCAN_KEY("Empty:", Sizes, empty),
        SCAN_KEY("Absent:", Sizes, absent),
    };
    Sizes sizes = { 0 };

    scan_keys("anon_thp 1\nanon 4096\nEmpty:\n7\nVmRSS:\t  3 kB", keys, ARRAY_SIZE(keys), &sizes);
    ck_assert_double_eq(sizes.resident, 3072);
    ck_assert_double_eq(sizes.anon, 4096);
    ck_assert_double_nan(sizes.empty);
    ck_assert_double_nan(sizes.absent);
}
