#include "harness.h"

#include "agent/common/tuning.h"
#include "base/units.h"

static const TableControl before = { .sample_bytes = 77, .garbage = 7, .enabled = true };

static TableControl after_sample_bytes(const char *text)
{
    TableControl control = before;

    tuning_read_sample_bytes(text, &control);
    return control;
}

TEST(a_sample_size_is_read_as_the_daemon_reads_it)
{
    static const char *const texts[] = { "0", "4096", "100B", "512K", "1.5MiB", "0.25G", "4G" };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        double bytes;

        ck_assert_int_eq(parse_size(texts[i], &bytes), 0);
        ck_assert_uint_eq(after_sample_bytes(texts[i]).sample_bytes, bytes);
    }
}

TEST(off_stops_sampling_and_keeps_the_size)
{
    ck_assert(!after_sample_bytes("off").enabled);
    ck_assert_uint_eq(after_sample_bytes("off").sample_bytes, before.sample_bytes);
}

TEST(a_bad_value_changes_nothing)
{
    static const char *const texts[] = { NULL, "",    "-1", " 1",  "1 ",         "K",
                                         "1.", "1KK", "5G", "1e3", "4294967297", "18446744073709551617" };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        TableControl control = after_sample_bytes(texts[i]);
        bool on = true, off = false;

        tuning_read_garbage(texts[i], &control);
        tuning_read_switch(texts[i], &on);
        tuning_read_switch(texts[i], &off);
        ck_assert_mem_eq(&control, &before, sizeof(control));
        ck_assert(on && !off);
    }
}

TEST(garbage_and_switches_are_read_up_to_their_limits)
{
    TableControl control = before;
    bool value = true;

    tuning_read_garbage("4096", &control);
    tuning_read_garbage("4097", &control);
    ck_assert_uint_eq(control.garbage, 4096);
    tuning_read_switch("0", &value);
    ck_assert(!value);
    tuning_read_switch("1", &value);
    ck_assert(value);
}

TEST(no_text_gives_a_size_beyond_the_limit)
{
    char text[24];

    for (int i = 0; i < 50000; i++) {
        random_text(text, i % 2 ? sizeof(text) : 6, "00123456789..KMGiB");
        assert_that(after_sample_bytes(text).sample_bytes <= TABLE_MAX_SAMPLE_BYTES, "\"%s\"", text);
    }
}
