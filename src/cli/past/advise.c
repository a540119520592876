/* memmon advise: a limit and a request. */

#include "cli/output/output.h"
#include "cli/past/service.h"

static const Column advice_columns[] = {
    { "days", "days", COLUMN_NUMBER },
    { "peak_bytes", "peak", COLUMN_BYTES },
    { "own_limit_bytes", "present limit", COLUMN_BYTES },
    { "limit_bytes", "limit", COLUMN_BYTES },
    { "request_bytes", "request", COLUMN_BYTES },
    { "declined", "declined", COLUMN_TEXT },
};

static void write_one(Buffer *text, const cJSON *advice)
{
    double limit = member_figure(advice, "limit_bytes") / MIB,
           request = member_figure(advice, "request_bytes") / MIB;
    double present = member_figure(advice, "own_limit_bytes");

    buffer_append_text(text, isnan(limit) ? "No advice for " : "");
    append_printable(text, member_text(advice, "unit") ?: member_or_empty(advice, "group"));
    buffer_append_text(text, ": ");
    append_printable(text, member_or_empty(advice, "summary"));
    if (present > 0)
        buffer_printf(text, " Its limit is %s.", format_size(present).text);
    buffer_append_text(text, "\n");
    if (isnan(limit))
        return;
    buffer_printf(text, "\nFor systemd:\n  MemoryMax=%.0fM\n  MemoryLow=%.0fM\n", limit, request);
    buffer_printf(
        text,
        "\nFor Kubernetes:\n  resources:\n    limits: {memory: %.0fMi}\n    requests: {memory: %.0fMi}\n",
        limit, request);
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 }, text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    bool is_abridged = invocation->writer->abridged;
    const cJSON *advice = NULL;
    Columns columns = { 0 };

    buffer_append_text(&route, "/api/v1/advice");
    int named = service_add_to_route(invocation, &route, error);
    int r = named < 0 ? named : past_fetch(invocation->client, &route, "advice", &document, &advice, error);
    if (r < 0)
        return r;

    if (!is_abridged || !member_text(advice->child, "unit"))
        columns_add(&columns, "group");
    if (!is_abridged || member_text(advice->child, "unit"))
        columns_add(&columns, "unit");
    columns_add_each(&columns, advice_columns, ARRAY_SIZE(advice_columns));
    columns_add_each(&columns, &(Column){ .key = "summary" }, !is_abridged);
    if (is_abridged && named)
        write_one(&text, advice->child);
    else
        invocation->writer->write_list(&text, &columns, document, advice);
    return output_flush(&text, error);
}

const Command advise_command = {
    .name = "advise",
    .summary = "Advise a memory limit and a request, from the history",
    .example = "memmon advise --unit nginx",
    .prints_data = true,
    .asks_daemon = true,
    .options = { SERVICE_OPTIONS },
    .run = run,
};
