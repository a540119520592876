/* memmon replay: the daemon's estimator on a recorded series. */

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "base/cjson.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output/output.h"
#include "cli/replay/options.h"
#include "cli/replay/read.h"
#include "cli/replay/summary.h"
#include "stats/precedent.h"

enum {
    FLUSH_BYTES = 64 * 1024
};

typedef struct Replay {
    EstimatorSettings settings;
    double limit_bytes; /* NAN if none was given */
    Estimator estimator;
    Precedent precedent;
    ReadOptions options;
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

static void summarise(Replay *replay, const Series *series, Summary *ret)
{
    Figures figures;

    *ret = (Summary){ 0 };
    replay->estimator = (Estimator){ .peak_bytes = 0 };
    for (size_t i = 0; i < series->count; i++) {
        estimate_point(replay, &series->points[i], &figures);
        summary_add(ret, &series->points[i], &figures);
    }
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
static int write_row(Replay *replay, const SeriesPoint *point, Error *error)
{
    Buffer *output = &replay->text;
    Figures figures;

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

static int write_one(Replay *replay, const Series *series, const Writer *writer, Error *error)
{
    Summary summary;
    int r = 0;

    if (writer == &csv_writer) {
        buffer_append_text(&replay->text, "seconds");
        for (size_t i = 0; i < REPLAY_FIELD_COUNT; i++)
            buffer_printf(&replay->text, ",%s", fields[replay_fields[i]].name);
        buffer_append_text(&replay->text, "\n");
        for (size_t i = 0; r >= 0 && i < series->count; i++)
            r = write_row(replay, &series->points[i], error);
        return r;
    }
    summarise(replay, series, &summary);
    if (writer == &json_writer)
        summary_write_json(&summary, &replay->text);
    else
        summary_write_text(&summary, plot_width_for(STDOUT_FILENO), &replay->text);
    return 0;
}

static int write_several(Replay *replay, const Recording *recording, const Writer *writer, Error *error)
{
    static const FieldId brief[] = { FIELD_CONSUMPTION, FIELD_PEAK, FIELD_TREND, FIELD_GROWTH,
                                     FIELD_TIME_TO_LIMIT };
    CLEANUP(cJSON_Deletep) cJSON *document = cJSON_CreateObject();
    cJSON *rows = cJSON_AddArrayToObject(document, "series");
    Columns columns = { { { "name", "series", COLUMN_TEXT }, { "samples", "samples", COLUMN_NUMBER } }, 2 };

    for (size_t i = 0; i < (writer->abridged ? ARRAY_SIZE(brief) : REPLAY_FIELD_COUNT); i++)
        columns_add_field(&columns, writer->abridged ? brief[i] : replay_fields[i]);
    columns_add_each(&columns, &(Column){ "alert_count", "alerts", COLUMN_NUMBER }, 1);

    for (size_t i = 0; i < recording->count; i++) {
        CLEANUP(buffer_done) Buffer json = { 0 };
        Summary summary;

        summarise(replay, &recording->series[i], &summary);
        summary_write_json(&summary, &json);
        cJSON *row = cJSON_Parse(buffer_text(&json));
        if (!cJSON_AddStringToObject(row, "name", recording->series[i].name) ||
            !cJSON_AddItemToArray(rows, row)) {
            cJSON_Delete(row);
            return error_set(error, -ENOMEM, "out of memory");
        }
    }
    writer->write_list(&replay->text, &columns, document, rows);
    return 0;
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
    return read_options_parse(invocation, &replay->options, error);
}

static int read_file(const Replay *replay, const char *path, Recording *ret, Error *error)
{
    *ret = (Recording){ .name = streq(path, "-") ? "standard input" : path, .options = &replay->options };
    if (streq(path, "-"))
        return recording_read(ret, STDIN_FILENO, error);

    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -EIO, "cannot open %.200s: %m", path);
    return recording_read(ret, fd, error);
}

static int read_earlier_run(Replay *replay, const char *path, Error *error)
{
    CLEANUP(recording_clear) Recording recording = { 0 };
    Estimator run = { .peak_bytes = 0 };

    int r = read_file(replay, path, &recording, error);
    if (r < 0)
        return r;
    if (recording.count != 1)
        return error_set(error, -EBADMSG,
                         "%.200s: %zu series, but an earlier run is one; pick it with --column",
                         recording.name, recording.count);
    for (size_t i = 0; i < recording.series->count; i++) {
        const SeriesPoint *point = &recording.series->points[i];
        if (!isnan(point->bytes))
            estimator_sample(&run, &ESTIMATOR_DEFAULTS,
                             &(Sample){ point->seconds, point->bytes, NAN, false });
    }
    precedent_add(&replay->precedent, run.peak_bytes, run.last_time - run.first_time);
    return 0;
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(replay_done) Replay replay = { .settings = ESTIMATOR_DEFAULTS, .limit_bytes = NAN };
    CLEANUP(recording_clear) Recording recording = { 0 };

    int r = read_options(invocation, &replay, error);
    for (int i = 0; r >= 0 && i < invocation->repeat_count; i++)
        r = read_earlier_run(&replay, invocation->repeats[i], error);
    if (r >= 0)
        r = read_file(&replay, invocation->operands[0], &recording, error);
    if (r >= 0)
        r = recording.count == 1 ? write_one(&replay, recording.series, invocation->writer, error)
                                 : write_several(&replay, &recording, invocation->writer, error);
    return r < 0 ? r : output_flush(&replay.text, error);
}

const Command replay_command = {
    .name = "replay",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run the forecast on a recorded series: CSV, a tool's log or a Prometheus reply",
    .example = "memmon replay --limit 2G last-week.csv",
    .prints_data = true,
    .repeated_option = "earlier",
    .options = {
        { "limit", "SIZE", "the limit that it ran under; without one there are no alerts" },
        { "horizon", "DURATION", "how far ahead the ceiling holds (1h)" },
        { "si", NULL, "kB, MB and GB in FILE are powers of 1000, not 1024" },
        { "earlier", "FILE", "an earlier run that ended well; repeatable" },
        { "column", "NAME", "the series to replay, by its heading or label" },
        { "size-unit", "UNIT", "the unit of sizes that have none, such as KiB" },
        { "time-column", "NAME", "the column of the times" },
        { "time-unit", "UNIT", "the unit of times that have none: ns, us, ms, s, min, h or d" },
        { "interval", "DURATION", "the time between samples, if FILE has no times" },
        { "date-order", "ORDER", "how to read 01/02/2026: dmy, mdy or ymd" },
        { "decimal-mark", "MARK", "how to read 1,234: point or comma" },
    },
    .run = run,
};
