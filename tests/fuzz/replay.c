/* The input of memmon replay: CSV in its many spellings, tools' logs, and Prometheus's replies. */

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/replay/read.h"
#include "fuzz.h"
#include "stats/estimator.h"

static void check_series(const Series *series)
{
    Estimator estimator = { .peak_bytes = 0 };
    unsigned char saved[sizeof(Estimator)];
    Codec codec = { saved, .size = sizeof saved };

    require(series->values > 0);
    for (const SeriesPoint *point = series->points; point < series->points + series->count; point++) {
        require(isfinite(point->seconds) && is_figure(point->bytes));
        require(point == series->points || point->seconds >= point[-1].seconds);
        if (!isnan(point->bytes))
            estimator_sample(&estimator, &ESTIMATOR_DEFAULTS,
                             &(Sample){ point->seconds, point->bytes, .headroom_bytes = NAN });
    }

    /* Whatever series a subject has had, its past can be saved. */
    estimator_transfer(&codec, &estimator);
    require(!codec.failed);
}

static void fuzz_points(char *data, size_t size)
{
    CLEANUP(closep) int fd = fuzz_file(data, size);
    ReadOptions options = { .column = size % 5 ? NULL : "2",
                            .interval_seconds = size % 3 ? 0 : 5,
                            .notation.si = size % 2 };
    CLEANUP(recording_clear) Recording recording = { .name = "f", .options = &options };
    Error error = { "" };
    int r = recording_read(&recording, fd, &error);

    require(r == 0 ? recording.count > 0 : r != -EINVAL && skip_prefix(error.message, "f:"));
    for (size_t i = 0; r == 0 && i < recording.count; i++)
        check_series(&recording.series[i]);
}

/* Runs the whole command, and returns whether it succeeded. */
static bool replay(const char *data, size_t size, const char *format, Buffer *output)
{
    CLEANUP(closep) int fd = fuzz_file(data, size);
    char path[32];
    const char *argv[] = { "replay", "--limit=1G", format, path, NULL };
    FILE *real = stdout;

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    require(stdout = open_memstream(&output->data, &output->length));
    optind = 0;
    int r = command_run(&replay_command, ARRAY_SIZE(argv) - 1, (char **)argv, &(Error){ "" });
    fclose(stdout);
    stdout = real;
    require(r != -EINVAL); /* which would blame the usage */
    return r == 0;
}

static void fuzz_table(char *data, size_t size)
{
    CLEANUP(buffer_done) Buffer output = { 0 };

    if (replay(data, size, "--output=table", &output))
        /* The names of several series are the file's own words. */
        require(is_printable(output.data, "\n") &&
                (skip_prefix(output.data, "SERIES") ||
                 (!strstr(output.data, "nan") && !strstr(output.data, "inf"))));
}

static void fuzz_json(char *data, size_t size)
{
    CLEANUP(buffer_done) Buffer output = { 0 };

    if (replay(data, size, "--output=json", &output))
        require(is_json(&output));
}

static void fuzz_csv(char *data, size_t size)
{
    CLEANUP(buffer_done) Buffer output = { 0 };

    replay(data, size, "--output=csv", &output);
    require(is_printable(output.data, "\n"));
}

void fuzz_one(char *data, size_t size)
{
    static FuzzPart *const parts[] = { fuzz_points, fuzz_table, fuzz_json, fuzz_csv };

    fuzz_choose(parts, ARRAY_SIZE(parts), data, size);
}
