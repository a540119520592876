/* memmon replay: the daemon's estimator on a recorded series. */

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output/output.h"
#include "cli/replay/summary.h"
#include "stats/precedent.h"

/* No process is this small, so the numbers of such a series are not bytes. */
#define IMPLAUSIBLE_PEAK_BYTES (32 * KIB)

enum {
    FLUSH_BYTES = 64 * 1024
};

typedef struct Replay {
    EstimatorSettings settings;
    double limit_bytes; /* NAN if none was given */
    Estimator estimator;
    Precedent precedent;
    bool has_header;
    Summary summary;
    Buffer text;
} Replay;

static void replay_done(Replay *replay)
{
    buffer_done(&replay->text);
}

static void estimate_point(Replay *replay, const SeriesPoint *point, Figures *ret)
{
    if (isnan(point->bytes)) {
        for (FieldId id = 0; id < FIELD_COUNT; id++)
            ret->values[id] = NAN;
        return;
    }

    double headroom = isnan(replay->limit_bytes) ? NAN : fmax(replay->limit_bytes - point->bytes, 0);
    estimator_sample(&replay->estimator, &replay->settings,
                     &(Sample){ .time = point->seconds, .bytes = point->bytes, .headroom_bytes = headroom });

    Estimate estimate = estimator_read(&replay->estimator, &replay->settings);
    if (precedent_covers(&replay->precedent, estimate.observed_seconds, point->bytes, headroom))
        estimate.outlook.alert = ALERT_NONE;
    figures_from_estimate(ret, &estimate, headroom);
    ret->values[FIELD_CONSUMPTION] = point->bytes;
    ret->values[FIELD_LIMIT] = replay->limit_bytes;
}

static int add_to_summary(const SeriesPoint *point, void *context, UNUSED Error *error)
{
    Replay *replay = context;
    Figures figures;

    estimate_point(replay, point, &figures);
    summary_add(&replay->summary, point, &figures);
    return 0;
}

/* Most times are whole microseconds, which print ten times faster than an arbitrary number. */
static void write_seconds(Buffer *output, double seconds)
{
    if (fabs(seconds) < 0x1p31 && round(seconds * 1e6) / 1e6 == seconds)
        buffer_append_number(output, seconds, 6);
    else
        append_exact_number(output, seconds);
}

/* Not through csv_writer: building a JSON object for each row would take most of the time. */
static int write_row(const SeriesPoint *point, void *context, Error *error)
{
    Replay *replay = context;
    Buffer *output = &replay->text;
    Figures figures;

    if (!replay->has_header) {
        buffer_append_text(output, "seconds");
        for (size_t i = 0; i < REPLAY_FIELD_COUNT; i++)
            buffer_printf(output, ",%s", fields[replay_fields[i]].name);
        buffer_append_text(output, "\n");
        replay->has_header = true;
    }

    estimate_point(replay, point, &figures);
    write_seconds(output, point->seconds);
    for (size_t i = 0; i < REPLAY_FIELD_COUNT; i++) {
        FieldId id = replay_fields[i];
        double value = figures.values[id];

        buffer_append(output, ",", 1);
        if (isfinite(value) && fields[id].unit == UNIT_WORD)
            buffer_append_text(output, field_word(id, value));
        else if (isfinite(value))
            buffer_append_number(output, value, field_decimals(id));
    }
    buffer_append(output, "\n", 1);
    return output->length >= FLUSH_BYTES || output->failed ? output_flush(output, error) : 0;
}

static int read_options(const Invocation *invocation, Replay *replay, Error *error)
{
    const char *limit = invocation_option(invocation, "limit");
    const char *horizon = invocation_option(invocation, "horizon");
    double *seconds = &replay->settings.horizon_seconds;

    if (limit && (parse_size(limit, &replay->limit_bytes) < 0 || replay->limit_bytes == 0))
        return error_set(error, -EINVAL,
                         "--limit takes a size above 0, such as 512M or 1.5GiB, not \"%.80s\"", limit);
    if (horizon && (parse_duration(horizon, seconds) < 0 || *seconds < MIN_HORIZON_SECONDS ||
                    *seconds > MAX_HORIZON_SECONDS))
        return error_set(error, -EINVAL, "--horizon takes a duration from %s to %s, not \"%.80s\"",
                         format_duration(MIN_HORIZON_SECONDS).text, format_duration(MAX_HORIZON_SECONDS).text,
                         horizon);
    return 0;
}

static int read_file(const Invocation *invocation, const char *path, SeriesVisitor *visit, void *context,
                     Error *error)
{
    SeriesRequest request = {
        .name = streq(path, "-") ? "standard input" : path,
        .si = invocation_option(invocation, "si") != NULL,
        .visit = visit,
        .context = context,
    };

    if (streq(path, "-"))
        return series_read(STDIN_FILENO, &request, error);

    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -EIO, "cannot open %.200s: %m", path);
    return series_read(fd, &request, error);
}

static int add_to_earlier(const SeriesPoint *point, void *estimator, UNUSED Error *error)
{
    if (!isnan(point->bytes))
        estimator_sample(estimator, &ESTIMATOR_DEFAULTS,
                         &(Sample){ point->seconds, point->bytes, NAN, false });
    return 0;
}

static int read_earlier_runs(const Invocation *invocation, Replay *replay, Error *error)
{
    for (int i = 0; i < invocation->repeat_count; i++) {
        Estimator run = { .peak_bytes = 0 };

        int r = read_file(invocation, invocation->repeats[i], add_to_earlier, &run, error);
        if (r < 0)
            return r;
        precedent_add(&replay->precedent, run.peak_bytes, run.last_time - run.first_time);
    }
    return 0;
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(replay_done) Replay replay = { .settings = ESTIMATOR_DEFAULTS, .limit_bytes = NAN };

    int r = read_options(invocation, &replay, error);
    if (r >= 0)
        r = read_earlier_runs(invocation, &replay, error);
    if (r >= 0)
        r = read_file(invocation, invocation->operands[0],
                      invocation->writer == &csv_writer ? write_row : add_to_summary, &replay, error);
    if (r < 0) {
        /* The rows before a bad one are good. */
        output_flush(&replay.text, &(Error){ 0 });
        return r;
    }

    if (invocation->writer == &json_writer)
        summary_write_json(&replay.summary, &replay.text);
    if (invocation->writer == &table_writer) {
        summary_write_text(&replay.summary, plot_width_for(STDOUT_FILENO), &replay.text);
        if (replay.estimator.peak_bytes < IMPLAUSIBLE_PEAK_BYTES)
            log_warning("the peak is only %s; if the sizes are not bytes, name their unit in a header, as in "
                        "\"time,MiB\"",
                        format_size(replay.estimator.peak_bytes).text);
    }
    return output_flush(&replay.text, error);
}

const Command replay_command = {
    .name = "replay",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run the forecast on a recorded series: CSV, or a Prometheus reply",
    .example = "memmon replay --limit 2G last-week.csv",
    .prints_data = true,
    .repeated_option = "earlier",
    .options = {
        { "limit", "SIZE", "the limit that it ran under; without one there are no alerts" },
        { "horizon", "DURATION", "how far ahead the ceiling holds (1h)" },
        { "si", NULL, "kB, MB and GB in FILE are powers of 1000, not 1024" },
        { "earlier", "FILE", "an earlier run that ended well; repeatable" },
    },
    .run = run,
};
