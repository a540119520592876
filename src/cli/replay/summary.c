#include "cli/replay/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/units.h"
#include "cli/output/writer.h"

#define TITLE "%-15s"

const FieldId replay_fields[] = {
    FIELD_CONSUMPTION, FIELD_AVERAGE, FIELD_DEVIATION,     FIELD_PADDED,  FIELD_PEAK,  FIELD_RECENT_PEAK,
    FIELD_OBSERVED,    FIELD_DEMAND,  FIELD_DESIRED,       FIELD_CEILING, FIELD_LIMIT, FIELD_HEADROOM,
    FIELD_SURPLUS,     FIELD_GROWTH,  FIELD_TIME_TO_LIMIT, FIELD_TREND,   FIELD_ALERT,
};

static size_t alerts_kept(const Summary *summary)
{
    return (size_t)MIN(summary->alert_count, SUMMARY_MAX_ALERTS);
}

static void change_alert(Summary *summary, Alert before, Alert now, double seconds)
{
    if (before != ALERT_NONE)
        summary->alerts[alerts_kept(summary) - 1].end_seconds = seconds;
    if (now != ALERT_NONE) {
        summary->alert_count++;
        summary->alerts[alerts_kept(summary) - 1] = (AlertSpan){ now, seconds, NAN };
    }
}

void summary_add(Summary *summary, const SeriesPoint *point, const Figures *figures)
{
    if (isnan(point->bytes)) {
        summary->missing++;
        return;
    }

    Alert before = (Alert)summary->figures.values[FIELD_ALERT], alert = (Alert)figures->values[FIELD_ALERT];
    bool growing = figures->values[FIELD_TREND] == TREND_GROWING;

    if (summary->samples++ == 0)
        summary->first = *point;
    if (growing && !summary->has_grown) {
        summary->has_grown = true;
        summary->first_growing_seconds = point->seconds;
    }
    if (alert != before)
        change_alert(summary, before, alert, point->seconds);
    summary->last = *point;
    summary->figures = *figures;
    plot_add(&summary->plot, point->seconds, point->bytes,
             alert == ALERT_CRITICAL  ? PLOT_CRITICAL
             : alert == ALERT_WARNING ? PLOT_WARNING
             : growing                ? PLOT_GROWING
                                      : PLOT_PLAIN);
}

/* Dates without a zone were read as UTC, so they come out as the file has them. */
static ShortText format_moment(const Summary *summary, double seconds)
{
    const SeriesPoint *first = &summary->first;
    bool dated =
        first->style == TIME_ZONED || first->style == TIME_ZONELESS || first->seconds >= FIRST_UNIX_SECONDS;
    time_t whole = (time_t)(int64_t)floor(seconds);
    ShortText result;
    struct tm parts;

    if (!dated || !gmtime_r(&whole, &parts))
        return format_duration(seconds - first->seconds);
    strftime(result.text, sizeof result.text, first->style == TIME_ZONELESS ? "%F %T" : "%F %T UTC", &parts);
    return result;
}

static void write_figure(const Summary *summary, FieldId id, Buffer *output)
{
    double value = summary->figures.values[id];
    FieldUnit unit = fields[id].unit;

    buffer_printf(output, TITLE, fields[id].title);
    if (isnan(value))
        buffer_append_text(output, "-\n");
    else if (unit == UNIT_WORD)
        buffer_printf(output, "%s\n", field_word(id, value));
    else if (unit == UNIT_SECONDS)
        buffer_printf(output, "%s\n", format_duration(value).text);
    else
        buffer_printf(output, "%s%s\n", format_size(value).text, unit == UNIT_BYTES ? "" : "/s");
}

static void write_alerts(const Summary *summary, Buffer *output)
{
    if (summary->alert_count == 0)
        buffer_printf(output, TITLE "%s\n", "alerts",
                      isnan(summary->figures.values[FIELD_LIMIT]) ? "- (they need --limit)" : "none");
    for (size_t i = 0; i < alerts_kept(summary); i++) {
        const AlertSpan *span = &summary->alerts[i];

        if (i == SUMMARY_MAX_ALERTS - 1 && summary->alert_count > SUMMARY_MAX_ALERTS)
            buffer_printf(output, TITLE "(%" PRIu64 " more; --output csv has them all)\n", "",
                          summary->alert_count - SUMMARY_MAX_ALERTS);
        buffer_printf(output, TITLE "%-8s from %s to %s\n", i == 0 ? "alerts" : "",
                      field_word(FIELD_ALERT, span->level), format_moment(summary, span->start_seconds).text,
                      isnan(span->end_seconds) ? "the end" : format_moment(summary, span->end_seconds).text);
    }
}

void summary_write_text(const Summary *summary, int width, Buffer *output)
{
    static const FieldId shown[] = {
        FIELD_CONSUMPTION, FIELD_PEAK,   FIELD_CEILING,       FIELD_LIMIT,
        FIELD_TREND,       FIELD_GROWTH, FIELD_TIME_TO_LIMIT,
    };
    ShortText start = format_moment(summary, summary->first.seconds);
    ShortText end = format_moment(summary, summary->last.seconds);

    plot_draw(&summary->plot,
              &(PlotFrame){ width, summary->figures.values[FIELD_LIMIT], start.text, end.text,
                            .key = PLOT_FORECAST_KEY },
              output);
    buffer_printf(output, "%s" TITLE "%s\n" TITLE "%" PRIu64, output->length > 0 ? "\n" : "", "span",
                  format_duration(summary->last.seconds - summary->first.seconds).text, "samples",
                  summary->samples);
    if (summary->missing > 0)
        buffer_printf(output, ", and %" PRIu64 " without a value", summary->missing);
    buffer_append_text(output, "\n");
    for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
        write_figure(summary, shown[i], output);
    buffer_printf(output, TITLE "%s\n", "first growing",
                  summary->has_grown ? format_moment(summary, summary->first_growing_seconds).text : "never");
    write_alerts(summary, output);
}

/* Every key and word is ours, so nothing needs escaping. */
static void write_time(const char *key, double seconds, Buffer *output)
{
    buffer_printf(output, ",\"%s\":", key);
    if (isnan(seconds))
        buffer_append_text(output, "null");
    else
        append_exact_number(output, seconds);
}

static void write_member(FieldId id, double value, Buffer *output)
{
    buffer_printf(output, ",\"%s\":", fields[id].name);
    if (!isfinite(value))
        buffer_append_text(output, "null");
    else if (fields[id].unit == UNIT_WORD)
        buffer_printf(output, "\"%s\"", field_word(id, value));
    else
        buffer_append_number(output, value, field_decimals(id));
}

void summary_write_json(const Summary *summary, Buffer *output)
{
    buffer_printf(output, "{\"samples\":%" PRIu64 ",\"missing_samples\":%" PRIu64, summary->samples,
                  summary->missing);
    write_time("start_seconds", summary->first.seconds, output);
    write_time("end_seconds", summary->last.seconds, output);
    for (size_t i = 0; i < REPLAY_FIELD_COUNT; i++)
        write_member(replay_fields[i], summary->figures.values[replay_fields[i]], output);
    write_time("first_growing_seconds", summary->has_grown ? summary->first_growing_seconds : NAN, output);

    buffer_printf(output, ",\"alert_count\":%" PRIu64 ",\"alerts\":[", summary->alert_count);
    for (size_t i = 0; i < alerts_kept(summary); i++) {
        const AlertSpan *span = &summary->alerts[i];

        buffer_printf(output, "%s{\"alert\":\"%s\"", i > 0 ? "," : "", field_word(FIELD_ALERT, span->level));
        write_time("start_seconds", span->start_seconds, output);
        write_time("end_seconds", span->end_seconds, output);
        buffer_append_text(output, "}");
    }
    buffer_append_text(output, "]}\n");
}
