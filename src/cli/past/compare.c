/* memmon compare: a service's versions at the same age. */

#include "cli/output/output.h"
#include "cli/past/service.h"

enum {
    SHORT_BUILD_ID = 12
};

static const Column version_columns[] = {
    { "start_time_seconds", "started", COLUMN_DATE },
    { "version", "version", COLUMN_TEXT },
    { "level_bytes", "level", COLUMN_BYTES },
    { "peak_bytes", "peak", COLUMN_BYTES },
    { "growth_bytes_per_second", "growth", COLUMN_BYTES_PER_SECOND },
    { "ran_seconds", "ran for", COLUMN_DURATION },
    { "starts", "starts", COLUMN_NUMBER },
    { "ending", "ending", COLUMN_TEXT },
    { "pid", "PID", COLUMN_NUMBER },
};

static void write_heading(Buffer *text, const cJSON *document, const cJSON *versions)
{
    const cJSON *row;

    cJSON_ArrayForEach (row, versions) {
        char *version = cJSON_GetStringValue(member(row, "version"));

        if (version && strspn(version, "0123456789abcdef") > SHORT_BUILD_ID)
            version[SHORT_BUILD_ID] = '\0';
    }
    buffer_printf(text, "Each %s of ",
                  streq(member_or_empty(document, "by"), "version") ? "version" : "start");
    append_printable(text, member_text(document, "unit") ?: member_or_empty(document, "group"));
    buffer_printf(text, " in its first %s:\n\n",
                  format_duration(member_or_zero(document, "age_seconds")).text);
}

static void write_verdict(Buffer *text, const cJSON *versions)
{
    int count = cJSON_GetArraySize(versions);
    double before = count > 1 ? member_figure(cJSON_GetArrayItem(versions, count - 2), "level_bytes") : NAN;
    double latest = member_figure(cJSON_GetArrayItem(versions, count - 1), "level_bytes");

    if (count < 2)
        buffer_append_text(text, "\nThe history has no other to compare it with.\n");
    else if (isnan(before) || isnan(latest))
        buffer_append_text(text, "\nOne that did not run for that long has no level; try a shorter --age.\n");
    else if (before > 0)
        buffer_printf(text, "\nThe latest holds %s %s than the one before (%+.0f%%).\n",
                      format_size(fabs(latest - before)).text, latest < before ? "less" : "more",
                      100 * (latest / before - 1));
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 }, text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    const char *age = invocation_option(invocation, "age");
    const cJSON *versions = NULL;
    Columns columns = { 0 };

    buffer_append_text(&route, "/api/v1/compare");
    int r = service_add_to_route(invocation, &route, error);
    if (r == 0)
        return error_set(error, -EINVAL, "compare needs --group or --unit");
    if (r > 0 && age && parse_duration(age, &(double){ 0 }) < 0)
        return error_set(error, -EINVAL, "--age takes a duration such as 10m or 2h, not \"%.80s\"", age);
    route_add_parameter(&route, "age", age);
    if (r < 0 || (r = past_fetch(invocation->client, &route, "versions", &document, &versions, error)) < 0)
        return r;

    columns_add_each(&columns, version_columns, ARRAY_SIZE(version_columns));
    if (invocation->writer->abridged)
        write_heading(&text, document, versions);
    invocation->writer->write_list(&text, &columns, document, versions);
    if (invocation->writer->abridged)
        write_verdict(&text, versions);
    return output_flush(&text, error);
}

const Command compare_command = {
    .name = "compare",
    .summary = "Compare the versions of a service at the same age",
    .example = "memmon compare --unit nginx",
    .prints_data = true,
    .asks_daemon = true,
    .options = { SERVICE_OPTIONS,
                 { "age", "DURATION", "compare at this age (default: that of the latest)" } },
    .run = run,
};
