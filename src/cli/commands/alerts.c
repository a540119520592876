/* memmon alerts: what is in danger now. */

#include "cli/command.h"
#include "cli/output/output.h"

static const Column table_columns[] = {
    { "alert", "alert", COLUMN_TEXT },
    { "reason", "reason", COLUMN_TEXT },
    { "program", "program", COLUMN_TEXT },
    { "unit", "unit", COLUMN_TEXT },
    { "limit_kind", "limited by", COLUMN_TEXT },
    { "limit_bytes", "limit", COLUMN_BYTES },
    { "growth_bytes_per_second", "growth", COLUMN_BYTES_PER_SECOND },
    { "time_to_limit_seconds", "time to limit", COLUMN_DURATION },
};

static const Column further_columns[] = {
    { .key = "limit_cgroup" }, { .key = "pid" },       { .key = "comm" },        { .key = "pool" },
    { .key = "stall_ratio" },  { .key = "why.cause" }, { .key = "why.summary" }, { .key = "why.next" },
};

static void write_reasons(Buffer *text, const cJSON *alerts)
{
    const cJSON *alert;

    cJSON_ArrayForEach (alert, alerts) {
        const cJSON *why = member(alert, "why");
        const char *process = member_text(alert, "comm") ? member_or_empty(alert, "program") : "The host";

        buffer_append_text(text, "\n");
        append_printable(text, member_text(alert, "limit_cgroup") ?: process);
        buffer_append_text(text, ": ");
        append_printable(text, member_or_empty(why, "summary"));
        if (member_text(why, "next")) {
            buffer_append_text(text, "\nNext: ");
            append_printable(text, member_text(why, "next"));
        }
        buffer_append_text(text, "\n");
    }
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    const Writer *writer = invocation->writer;
    const cJSON *alerts = NULL, *alert;
    Columns columns = { 0 };
    bool is_critical = false;

    int r = client_get_list(invocation->client, "/api/v1/alerts", "alerts", &document, &alerts, error);
    if (r < 0)
        return r;
    cJSON_ArrayForEach (alert, alerts)
        is_critical |= streq(member_or_empty(alert, "alert"), "critical");

    columns_add_each(&columns, table_columns, ARRAY_SIZE(table_columns));
    columns_add_each(&columns, further_columns, writer->abridged ? 0 : ARRAY_SIZE(further_columns));
    if (writer->abridged)
        columns_add_pod_names_if_known(&columns, alerts);
    else
        columns_add_pod_names(&columns);
    if (writer->abridged && !alerts->child)
        buffer_append_text(&text, "No limit is in danger.\n");
    else
        writer->write_list(&text, &columns, document, alerts);
    if (writer->abridged)
        write_reasons(&text, alerts);
    return (r = output_flush(&text, error)) < 0 ? r : is_critical;
}

const Command alerts_command = {
    .name = "alerts",
    .summary = "Show what is in danger now; the status is 1 if any is critical",
    .example = "memmon alerts",
    .prints_data = true,
    .asks_daemon = true,
    .run = run,
};
