#include "harness.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/replay/read.h"
#include "cli/replay/rows.h"

enum {
    MAX_POINTS = 4096
};

typedef struct Reading {
    int result;
    Error error;
    size_t count;
    SeriesPoint points[MAX_POINTS];
} Reading;

/* The result is valid until the next call. */
static const Reading *read_bytes(const void *data, size_t length)
{
    static Reading reading;
    CLEANUP(recording_clear) Recording recording = { .name = "f", .options = &(ReadOptions){ 0 } };
    CLEANUP(closep) int fd = memfd_create("series", 0);

    assert_that(pwrite(fd, data, length, 0) == (ssize_t)length, "cannot write the series");
    log_set_level("error");
    reading.error.message[0] = '\0';
    reading.result = recording_read(&recording, fd, &reading.error);
    reading.count = reading.result == 0 ? MIN(recording.series->count, MAX_POINTS) : 0;
    for (size_t i = 0; i < reading.count; i++)
        reading.points[i] = recording.series->points[i];
    return &reading;
}

static const Reading *read_text(const char *text)
{
    return read_bytes(text, strlen(text));
}

#define REPLY(result) "{\"status\":\"success\",\"data\":{\"resultType\":\"matrix\",\"result\":[" result "]}}"

TEST(every_spelling_of_a_series_gives_the_same_points)
{
    static const char *const spellings[] = {
        "1769868300,1048576\n1769868360,1572864",
        ("\xef\xbb\xbfsep=,\r\n\"Time\",\"rss{job=\"\"a;b\"\",zone=\"\"gb\"\"}\"\r\n1769868300000,1048576\r\n"
         "1769868360000,1572864\r\n\r\n"),
        "\"Time\",\"api-gb-0\"\n2026-01-31 14:05:00,1 MiB\n2026-01-31 14:06:00,1.50 MiB\n",
        "Time,{a=\"b\",c=\"d\"}\n2026-01-31T15:05:00+01:00,1M\n2026-01-31T14:06:00.000Z,1536Ki\n",
        "Memory report\n2026-02-01\n\nZeit;RSS (MiB);\n1769868300;1;\n;;\n1769868360;1,5;\n",
        "time\theap_kb\r1769868300\t1024\r# a remark\r1769868360\t1536\r",
        "PID,42\nTime,10.0.0.1:9100\n1769868300,1048576\n1769868360,1572864\n",
        "time,used\ns,MiB\n1769868300,1\n1769868360,1.5\n",
        "minutes,usedMB\n29497805,1\n29497806,1.5\n",
        " 1769868300 , \"1,048,576\" \n 1769868360 , 1.572864e+06 \n",
        "1769868300;1.048.576\n1769868360;1 572 864,0\n",
        "time,comm,consumption_bytes,x\n1769868300,\"a,b\",1048576,9\n1769868360,c,1572864,9\n",
        "time,KiB\n1769868300,\"1,024\"\n1769868360,\"1,536.0\"\n",
        "MiB,when\n1.5,1/31/26 2:06 PM\n1,1/31/26 2:05 PM\n",
        (REPLY("{\"metric\":{},\"values\":[[1769868300,\"1048576\"],[1769868360,\"1.572864e+06\"]]}")),
        "\n[{\"metric\":{\"__name__\":\"heap_megabytes\"},\"values\":[[1769868300,\"1\"],[1769868360,1.5]]}]",
    };

    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        const Reading *reading = read_text(spellings[i]);
        const SeriesPoint *points = reading->points;

        ck_assert_msg(reading->result == 0 && reading->count == 2, "%s: %s", spellings[i],
                      reading->error.message);
        ck_assert_msg(points[0].seconds == 1769868300 && points[0].bytes == MIB &&
                          points[1].seconds == 1769868360 && points[1].bytes == 1.5 * MIB,
                      "%s", spellings[i]);
    }
}

TEST(a_missing_value_is_a_gap_and_not_zero)
{
    const Reading *reading = read_text("time,bytes\n0,\n1,null\n2,NaN\n3,0\n3,0\n");

    ck_assert_int_eq(reading->result, 0);
    ck_assert_uint_eq(reading->count, 5);
    for (size_t i = 0; i < reading->count; i++)
        ck_assert(i < 3 ? isnan(reading->points[i].bytes) : reading->points[i].bytes == 0);
}

TEST(a_later_date_settles_the_order_and_a_clock_passes_midnight)
{
    const Reading *reading = read_text("01/02/2026,1M\n13/02/2026,2M\n");

    ck_assert(reading->count == 2 &&
              reading->points[1].seconds - reading->points[0].seconds == 12 * DAY_SECONDS);
    reading = read_text("23:59:30,1M\n00:00:30,2M\n");
    ck_assert(reading->count == 2 && reading->points[1].seconds - reading->points[0].seconds == 60);
}

TEST(what_is_ambiguous_or_out_of_order_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        { "", "f: no samples" },
        { "time,bytes\n0,null\n", "f: no samples" },
        { "t,b\r\n\r\n0,1\r\n60,1\r\n0,1\r\n", "f:5: the time goes back by 1m" },
        { "0,1\n0,2\n", "f:2: a second size for the same time" },
        { "2026-01-31 14:05,1\n2026-01-31 14:06Z,1\n", "f:2: the time is not written like" },
        { "2026-01-31 14:05 CET,1\n2026-01-31 14:06 CEST,1\n",
          "f:2: \"2026-01-31 14:06 CEST\" is not a time in" },
        { "time,bytes\n01/02/2026 14:05,1\n", "f: cannot tell the day from the month" },
        { "20260131140500,1\n", "f:1: the time \"20260131140500\" is out of range" },
        { "0,1\n1,1,5\n", "f:2: 3 columns" },
        { "0,1\n1\n", "f:2: only one column" },
        { "1\n2\n", "f:1: the rows have no times" },
        { "0,\"1\n", "f:1: a quotation mark" },
        { "0,\"1,234\"\n", "f: \"1,234\" may have thousands or decimals" },
        { "0;1.234\n", "f: \"1.234\" may have thousands or decimals" },
        { "0;1,5\n1;1.5\n", "f:2: \"1.5\" does not fit the decimal mark" },
        { "time,bytes\n#REF!,1\n60,2\n", "f:2: \"#REF!\" is not a time" },
        { "46053.5868,1\n46053.5875,2\n", "f:2: \"46053.5875\" may be a spreadsheet's date" },
        { "0,-1\n", "f:1: the size \"-1\" is not between" },
        { "0,1\n1,50%\n", "f:2: \"50%\" is not a size" },
        { "0,1\nlater,1\n", "f:2: \"later\" is not a time" },
        { "time,a\n0,1M\ntime,b\n1,1M\n", "f:3: a second table" },
        { "time,memory (%)\n0,1\n", "f: \"memory (%)\" is not a size" },
        { "time,MiB or GiB\n0,1\n", "f: cannot tell the unit" },
        { "Memory in MiB\ntime,value\n0,99999\n", "f: cannot tell the unit of \"value\"" },
        { "{\n\"status\":", "f:2: malformed or unfinished JSON" },
        { "{\"status\":\"error\",\"error\":\"bad step\"}", "f: Prometheus answered with an error: bad step" },
        { REPLY(""), "f: the query matched no series" },
        { REPLY("{\"value\":[1,\"1\"]}"), "f: the result has no range of values" },
        { REPLY("{\"values\":[[1,\"1\"],[3,\"1\"],[2,\"1\"]]}"), "f: the time goes back" },
        { REPLY("{\"values\":[[1,\"+Inf\"]]}"), "f: \"+Inf\" is not a size" },
        { REPLY("{\"values\":[7]}"), "f: a value is not" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const Reading *reading = read_text(cases[i][0]);

        ck_assert_msg(reading->result == -EBADMSG && skip_prefix(reading->error.message, cases[i][1]),
                      "%s: %s", cases[i][0], reading->error.message);
    }
}

TEST(lines_and_the_rows_above_the_samples_have_limits)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    buffer_printf(&text, "0,%*s", ROW_MAX_BYTES - 2, "1M");
    ck_assert_int_eq(read_text(text.data)->result, 0);
    buffer_append_text(&text, "0");
    assert_contains(read_text(text.data)->error.message, "f:1: the row is longer than 1 MiB");

    buffer_clear(&text);
    for (int i = 0; i <= 100; i++)
        buffer_append_text(&text, "x\n");
    buffer_append_text(&text, "0,1M\n");
    assert_contains(read_text(text.data)->error.message, "f:102: no sample in the first 100 rows");
    ck_assert_int_eq(read_text(text.data + 2)->result, 0);
    assert_contains(read_bytes("0,1\n1,\0", 7)->error.message, "f: this is not text");
}

TEST(cells_and_series_have_limits)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    for (int i = 0; i <= ROW_MAX_CELLS; i++)
        buffer_append_text(&text, "1,");
    assert_contains(read_text(text.data)->error.message, "f:1: the row has more than 1024 cells");

    buffer_clear(&text);
    buffer_append_text(&text, "seconds,pid,MiB\n");
    for (int i = 0; i <= RECORDING_MAX_SERIES; i++)
        buffer_printf(&text, "0,%d,1\n", i);
    assert_contains(read_text(text.data)->error.message, "f:50002: more than 50000 series");
}

static void encode_utf16(const Buffer *ascii, bool big_endian, Buffer *output)
{
    buffer_append(output, big_endian ? "\xfe\xff" : "\xff\xfe", 2);
    for (size_t i = 0; i < ascii->length; i++) {
        const char padded[] = { 0, ascii->data[i], 0 };
        buffer_append(output, padded + !big_endian, 2);
    }
}

TEST(a_random_series_reads_back_in_any_dialect_and_encoding)
{
    static const char *const line_ends[] = { "\n", "\r\n", "\r" };
    static SeriesPoint truth[MAX_POINTS];

    for (int round = 0; round < 40; round++) {
        CLEANUP(buffer_done) Buffer text = { 0 }, wide = { 0 };
        const char *end = line_ends[random_range(0, 2)], *quote = random_range(0, 1) ? "\"" : "";
        char delimiter = ",;\t"[random_range(0, 2)];
        size_t count = (size_t)random_range(1, MAX_POINTS);
        double seconds = 0;

        for (size_t i = 0; i < count; i++) {
            truth[i].seconds = seconds += (double)random_range(1, 600);
            truth[i].bytes = (double)random_range(1 << 20, 1LL << 40);
            bool blank = random_range(0, 9) == 0;
            buffer_printf(&text, "%s%.0f%c%s%.0f%s%s", blank ? end : "", seconds, delimiter, quote,
                          truth[i].bytes, quote, end);
        }
        encode_utf16(&text, random_range(0, 1), &wide);

        const Buffer *file = random_range(0, 1) ? &text : &wide;
        const Reading *reading = read_bytes(file->data, file->length);
        ck_assert_uint_eq(reading->count, count);
        for (size_t i = 0; i < count; i++)
            assert_that(reading->points[i].seconds == truth[i].seconds &&
                            reading->points[i].bytes == truth[i].bytes,
                        "point %zu of round %d", i, round);
    }
}

TEST(a_damaged_file_gives_sound_points_or_an_error)
{
    static const char *const originals[] = {
        "sep=;\n\"Time\";\"a{b=\"\"c\"\"} (MiB)\"\n2026-01-31 14:05:00.5;1,5\n2026-01-31 14:06:00;1 024 "
        "KiB\n",
        "top - 14:05:00 up\nPID VIRT RES %MEM COMMAND\n1 9 8 0.1 a\ntop - 14:06:00 up\n1 9 7 0.1 a\n",
        "Date,Time,pod,MiB\n13/01/2026,14:05,a,1\n13/01/2026,14:05,b,2\nTotal,,,3\n",
        "time,bytes\n0,1e3\n1.5,null\n90s,\"1,234,567\"\n",
        REPLY("{\"metric\":{\"a\":\"b\"},\"values\":[[1,\"2\"],[3.5,\"NaN\"],[4,\"5\"]]}"),
    };
    static const char likely[] = "0123456789.,;:-+eE\"\n\t {}[]\xff\xfe";

    for (int round = 0; round < 6000; round++) {
        char text[256];
        int length = snprintf(text, sizeof text, "%s", originals[round % ARRAY_SIZE(originals)]);

        for (int64_t edits = random_range(1, 4); edits > 0; edits--)
            text[random_range(0, length - 1)] = likely[random_range(0, sizeof likely - 1)];
        const Reading *reading = read_bytes(text, (size_t)length);

        assert_that(reading->result == 0 || (reading->result == -EBADMSG && reading->error.message[0]), "%s",
                    text);
        for (const SeriesPoint *point = reading->points; point < reading->points + reading->count; point++)
            assert_that(isfinite(point->seconds) && !isinf(point->bytes) && !(point->bytes < 0) &&
                            (point == reading->points || point->seconds >= point[-1].seconds),
                        "%s", text);
    }
}
