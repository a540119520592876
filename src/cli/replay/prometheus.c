/* A reply of /api/v1/query_range, or the bare result that "promtool query range -o json" prints:
 *
 *     {"status":"success","data":{"resultType":"matrix","result":[{"metric":{...},"values":[[1769868300,"4096"]]}]}}
 */

#include <stdio.h>

#include "base/buffer.h"
#include "base/cjson.h"
#include "base/units.h"
#include "cli/replay/heading.h"
#include "cli/replay/read.h"

/* Parsed, a reply takes ten times its size. The 11,000 points that Prometheus allows a series are 300 KiB. */
#define MAX_REPLY_BYTES ((size_t)(16 * MIB))

/* Only the labels that tell a series from the others: those of a container would fill a screen. */
static void name_series(Buffer *output, const cJSON *labels, const cJSON *shared)
{
    const cJSON *label;

    cJSON_ArrayForEach (label, labels)
        if (label->string && cJSON_IsString(label) && !member(shared, label->string))
            buffer_printf(output, "%s%s=\"%s\"", output->length > 0 ? "," : "", label->string,
                          label->valuestring);
    if (output->length == 0)
        buffer_append_text(output, member_text(labels, "__name__") ?: "the result");
}

static cJSON *find_shared_labels(const cJSON *result)
{
    cJSON *shared = cJSON_Duplicate(member(result->child, "metric"), true);
    const cJSON *one;

    cJSON_ArrayForEach (one, result)
        for (cJSON *label = shared ? shared->child : NULL, *next; label; label = next) {
            next = label->next;
            if (!cJSON_Compare(label, member(member(one, "metric"), label->string), true))
                cJSON_Delete(cJSON_DetachItemViaPointer(shared, label));
        }
    return shared;
}

static int find_series(const cJSON *reply, const cJSON **ret, Error *error)
{
    const cJSON *result = cJSON_IsArray(reply) ? reply : member(member(reply, "data"), "result");

    if (streq(member_or_empty(reply, "status"), "error"))
        return error_set(error, -EBADMSG, "Prometheus answered with an error: %s",
                         member_or_empty(reply, "error"));
    if (!cJSON_IsArray(result))
        return error_set(error, -EBADMSG,
                         "this JSON has no data.result; give a reply of Prometheus's /api/v1/query_range, or "
                         "another tool's CSV or table");
    if (!result->child)
        return error_set(error, -EBADMSG, "the query matched no series; check its labels, start and end");
    if (!cJSON_IsArray(member(result->child, "values")))
        return error_set(error, -EBADMSG, "the result has no range of values; ask /api/v1/query_range");
    *ret = result;
    return 0;
}

static int read_pair(Recording *recording, const cJSON *pair, Error *error)
{
    const cJSON *value = cJSON_GetArrayItem(pair, 1);
    SeriesPoint point = { .seconds = cJSON_GetNumberValue(cJSON_GetArrayItem(pair, 0)) };
    ShortText number;

    if (!cJSON_IsArray(pair) || !(fabs(point.seconds) < SERIES_MAX_SECONDS) || !value || value->next ||
        !(cJSON_IsString(value) || cJSON_IsNumber(value) || cJSON_IsNull(value)))
        return error_set(error, -EBADMSG, "a value is not [SECONDS, \"BYTES\"]");
    if (!cJSON_IsString(value))
        snprintf(number.text, sizeof number.text, "%.17g", cJSON_GetNumberValue(value));
    return series_add(recording, &recording->series[recording->count - 1], point,
                      cJSON_GetStringValue(value) ?: number.text, error);
}

int prometheus_read(Recording *recording, const char *text, Error *error)
{
    const char *end = NULL;
    const cJSON *result = NULL;

    if (strlen(text) > MAX_REPLY_BYTES)
        return error_set(error, -EBADMSG, "larger than 16.0 MiB; ask for fewer series, or give them as CSV");
    CLEANUP(cJSON_Deletep) cJSON *reply = cJSON_ParseWithOpts(text, &end, true);
    if (!reply) {
        for (recording->line = 1; end && text < end; text++)
            recording->line += *text == '\n';
        return error_set(error, -EBADMSG,
                         "malformed or unfinished JSON; give one reply of Prometheus as it came, or another "
                         "tool's CSV or table");
    }
    int r = find_series(reply, &result, error);
    if (r < 0 || !result)
        return r;

    CLEANUP(cJSON_Deletep) cJSON *shared = find_shared_labels(result);
    recording->notation.decimal_mark = '.';
    for (const cJSON *one = result->child; r >= 0 && one; one = one->next) {
        CLEANUP(buffer_done) Buffer name = { 0 };
        const cJSON *labels = member(one, "metric"), *values = member(one, "values");

        name_series(&name, labels, shared);
        r = recording_add_series(recording, buffer_text(&name),
                                 heading_bytes(member_or_empty(labels, "__name__"), &recording->notation),
                                 error);
        for (const cJSON *pair = values ? values->child : NULL; r >= 0 && pair; pair = pair->next)
            r = read_pair(recording, pair, error);
    }
    return r;
}
