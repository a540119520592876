#include "cli/top/figures.h"

#include <math.h>
#include <stdio.h>

#include "cli/output/writer.h"

#define SPARKLINE_SECONDS (10 * MINUTE_SECONDS)

/* A sparkline spans at least this share of the consumption, so that a few pages do not look like a leak. */
#define MIN_RANGE 0.05

enum {
    LEVELS = 8,
    MAX_SPARKLINE = 64,
    SHORT_ID = 12, /* as container tools show it */
};

ShortText top_figure(const cJSON *row, FieldId id)
{
    const cJSON *value = member(row, fields[id].name);
    ShortText result = { "-" };

    if (cJSON_IsString(value) && !streq(value->valuestring, "none"))
        snprintf(result.text, sizeof result.text, "%s", value->valuestring);
    if (!value_is_number(value))
        return result;
    if (fields[id].unit == UNIT_BYTES)
        return format_size(value->valuedouble);
    if (fields[id].unit == UNIT_SECONDS)
        return format_duration(value->valuedouble);
    if (fields[id].unit == UNIT_BYTES_PER_SECOND)
        snprintf(result.text, sizeof result.text, "%.29s/s", format_size(value->valuedouble).text);
    else
        snprintf(result.text, sizeof result.text, "%.0f", value->valuedouble);
    return result;
}

Style top_alert_style(const cJSON *row)
{
    const char *alert = member_or_empty(row, "alert");

    return streq(alert, "critical") ? STYLE_CRITICAL : streq(alert, "warning") ? STYLE_WARNING : STYLE_PLAIN;
}

void top_append_name(Buffer *output, SubjectKind kind, const cJSON *row)
{
    const char *key = kind == SUBJECT_PROCESS ? "program" : subject_names[kind].singular;
    const char *name = member_text(row, key) ?: "-", *id = member_or_empty(row, "container_id");
    const char *found = strlen(id) > SHORT_ID ? strstr(name, id) : NULL;

    if (kind == SUBJECT_CGROUP && member_text(row, "pod_name") &&
        (member_text(row, "container_name") || !id[0])) {
        buffer_printf(output, "%s/%s%s%s", member_or_empty(row, "pod_namespace"),
                      member_text(row, "pod_name"), id[0] ? "/" : "", member_or_empty(row, "container_name"));
        return;
    }
    if (found) {
        buffer_append(output, name, (size_t)(found - name) + SHORT_ID);
        name = found + strlen(id);
    }
    buffer_append_text(output, name);
    if (kind == SUBJECT_POOL)
        buffer_printf(output, " (%s)", member_text(row, "program") ?: "-");
}

double top_resample(const cJSON *row, double max_seconds, double *values, int count)
{
    const cJSON *point = cJSON_GetArrayItem(member(row, "points"), 0);
    const char *key = fields[FIELD_CONSUMPTION].name;

    if (!point)
        return -1;
    /* In cJSON the first item's `prev` is the last. */
    double end = member_or_zero(point->prev, "time"), held = member_or_zero(point, key);
    double span = fmax(0, fmin(end - member_or_zero(point, "time"), max_seconds)), start = end - span;

    for (; point && member_or_zero(point, "time") < start; point = point->next)
        held = member_or_zero(point, key);
    for (int i = 0; i < count; i++) {
        double until = i == count - 1 ? INFINITY : start + span * (i + 1) / count, highest = -1;

        for (; point && member_or_zero(point, "time") <= until; point = point->next) {
            held = member_or_zero(point, key);
            highest = fmax(highest, held);
        }
        values[i] = fmax(0, fmax(highest, held));
    }
    return span;
}

void top_append_sparkline(Buffer *output, const cJSON *row, int width)
{
    static const char *const blocks[LEVELS] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const ascii[LEVELS] = { "_", ".", ":", "-", "=", "+", "*", "#" };
    double values[MAX_SPARKLINE] = { 0 }, low = INFINITY, high = 0;

    width = MIN(width, MAX_SPARKLINE);
    if (top_resample(row, SPARKLINE_SECONDS, values, width) < 0)
        return;
    for (int i = 0; i < width; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    double range = fmax(high - low, fmax(high * MIN_RANGE, 1));
    for (int i = 0; i < width; i++) {
        long level = lround((values[i] - low) / range * (LEVELS - 1));
        buffer_append_text(output, (terminal_is_utf8() ? blocks : ascii)[level]);
    }
}
