/* A reply of /api/v1/query_range, or the bare result that "promtool query range -o json" prints:
 *
 *     {"status":"success","data":{"resultType":"matrix","result":[{"metric":{...},"values":[[1769868300,"4096"]]}]}}
 */

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/cjson.h"
#include "base/units.h"
#include "cli/replay/formats.h"
#include "cli/replay/heading.h"

/* Parsed, a reply takes ten times its size. The 11,000 points that Prometheus allows a series are 300 KiB. */
#define MAX_REPLY_BYTES ((size_t)(16 * MIB))

enum {
    MAX_NAMED_SERIES = 3
};

/* Only the labels that tell a series from the others: those of a container would fill a screen. */
static void describe_series(Buffer *output, const cJSON *one, const cJSON *other)
{
    const cJSON *labels = member(one, "metric"), *label;
    const char *separator = "";

    buffer_append_text(output, "{");
    cJSON_ArrayForEach (label, labels)
        if (label->string && cJSON_IsString(label) &&
            !streq(label->valuestring, member_or_empty(member(other, "metric"), label->string))) {
            buffer_printf(output, "%s%s=\"%s\"", separator, label->string, label->valuestring);
            separator = ",";
        }
    buffer_append_text(output, "}");
}

static int reject_several(const cJSON *result, Error *error)
{
    CLEANUP(buffer_done) Buffer names = { 0 };
    const cJSON *one = result->child;

    for (int i = 0; one && i < MAX_NAMED_SERIES; i++, one = one->next) {
        buffer_append_text(&names, i > 0 ? ", " : "");
        describe_series(&names, one, i > 0 ? result->child : one->next);
    }
    return error_set(error, -EBADMSG,
                     "%d series; select one by its labels, or take their sum() or max(): %s%s",
                     cJSON_GetArraySize(result), buffer_text(&names), one ? ", ..." : "");
}

static int find_series(const cJSON *reply, const cJSON **ret, Error *error)
{
    const cJSON *result = cJSON_IsArray(reply) ? reply : member(member(reply, "data"), "result");

    if (streq(member_or_empty(reply, "status"), "error"))
        return error_set(error, -EBADMSG, "Prometheus answered with an error: %s",
                         member_or_empty(reply, "error"));
    if (!cJSON_IsArray(result))
        return error_set(error, -EBADMSG,
                         "this JSON has no data.result; give a reply of /api/v1/query_range");
    if (!result->child)
        return error_set(error, -EBADMSG, "the query matched no series; check its labels, start and end");
    if (!cJSON_IsArray(member(result->child, "values")))
        return error_set(error, -EBADMSG, "the result has no range of values; ask /api/v1/query_range");
    if (result->child->next)
        return reject_several(result, error);
    *ret = result->child;
    return 0;
}

static int read_pair(Series *series, const cJSON *pair, Error *error)
{
    const cJSON *value = cJSON_GetArrayItem(pair, 1);
    SeriesPoint point = { .seconds = cJSON_GetNumberValue(cJSON_GetArrayItem(pair, 0)) };
    ShortText number;

    if (!cJSON_IsArray(pair) || !(fabs(point.seconds) < SERIES_MAX_SECONDS) || !value || value->next ||
        !(cJSON_IsString(value) || cJSON_IsNumber(value) || cJSON_IsNull(value)))
        return error_set(error, -EBADMSG, "expected [SECONDS, \"BYTES\"]");
    if (!cJSON_IsString(value))
        snprintf(number.text, sizeof number.text, "%.17g", cJSON_GetNumberValue(value));

    int r =
        cell_parse_size(cJSON_GetStringValue(value) ?: number.text, &series->notation, &point.bytes, error);
    return r < 0 ? r : series_add(series, &point, error);
}

static int read_values(Series *series, const cJSON *one, Error *error)
{
    const char *name = member_or_empty(member(one, "metric"), "__name__");
    const cJSON *values = member(one, "values"), *pair;
    size_t index = 1;

    series->notation.decimal_mark = '.';
    series->notation.bytes_per_unit = heading_bytes(name, &series->notation);
    if (isnan(series->notation.bytes_per_unit))
        return error_set(error, -EBADMSG, "cannot turn " QUOTED " into bytes; multiply it in the query",
                         name);

    cJSON_ArrayForEach (pair, values) {
        int r = read_pair(series, pair, error);
        if (r < 0)
            return series->visit_failed ? r : error_prefix(error, r, "value %zu: ", index);
        index++;
    }
    return 0;
}

int series_read_prometheus(Series *series, Error *error)
{
    const char *text, *end = NULL;
    const cJSON *one = NULL;

    int r = input_read_all(&series->input, MAX_REPLY_BYTES, &text, error);
    if (r < 0)
        return r;

    CLEANUP(cJSON_Deletep) cJSON *reply = cJSON_ParseWithOpts(text, &end, true);
    if (!reply) {
        for (series->line = 1; end && text < end; text++)
            series->line += *text == '\n';
        return error_set(error, -EBADMSG, "malformed or unfinished JSON; save the reply again, as it came");
    }
    r = find_series(reply, &one, error);
    return r < 0 ? r : read_values(series, one, error);
}
