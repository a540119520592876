/* The input of memmon replay: CSV in its many spellings, and Prometheus's replies. */

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/replay/series.h"
#include "fuzz.h"
#include "stats/estimator.h"

typedef struct Reading {
    double seconds;
    Estimator estimator;
} Reading;

static int check_point(const SeriesPoint *point, void *context, UNUSED Error *error)
{
    Reading *reading = context;

    require(isfinite(point->seconds) && point->seconds >= reading->seconds && is_figure(point->bytes));
    reading->seconds = point->seconds;
    if (!isnan(point->bytes))
        estimator_sample(&reading->estimator, &ESTIMATOR_DEFAULTS,
                         &(Sample){ point->seconds, point->bytes, .headroom_bytes = NAN });
    return 0;
}

static void fuzz_points(char *data, size_t size)
{
    CLEANUP(closep) int fd = fuzz_file(data, size);
    Reading reading = { .seconds = -INFINITY };
    SeriesRequest request = { "f", size % 2, check_point, &reading };
    unsigned char saved[sizeof(Estimator)];
    Codec codec = { saved, .size = sizeof saved };
    Error error = { "" };
    int r = series_read(fd, &request, &error);

    require(r == 0 || (r != -EINVAL && skip_prefix(error.message, "f:")));

    /* Whatever series a subject has had, its past can be saved. */
    estimator_transfer(&codec, &reading.estimator);
    require(!codec.failed);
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
        require(is_printable(output.data, "\n") && !strstr(output.data, "nan") &&
                !strstr(output.data, "inf"));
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
