/* memmon notify: has the daemon send a test message to each receiver. */

#include "cli/command.h"
#include "cli/output/output.h"

/* As long as the daemon gives a receiver. */
#define PATIENCE_SECONDS 20

static const Column result_columns[] = {
    { "receiver", "receiver", COLUMN_TEXT },
    { "result", "result", COLUMN_TEXT },
    { "problem", "problem", COLUMN_TEXT },
};

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    Columns columns = { 0 };
    bool has_failed = false;
    const cJSON *receiver;

    if (!invocation_option(invocation, "test"))
        return error_set(error, -EINVAL, "notify needs --test");
    int r = client_post_slow(invocation->client, "/api/v1/notify/test", PATIENCE_SECONDS, &document, error);
    if (r < 0)
        return r;

    const cJSON *receivers = member(document, "receivers");
    if (!cJSON_IsArray(receivers) || !receivers->child)
        return error_set(error, -ENOENT, "the daemon has no receivers; see \"notify\" in memmond.yml(5)");
    cJSON_ArrayForEach (receiver, receivers)
        has_failed |= !streq(member_or_empty(receiver, "result"), "sent");
    columns_add_each(&columns, result_columns, ARRAY_SIZE(result_columns));
    invocation->writer->write_list(&text, &columns, document, receivers);
    return (r = output_flush(&text, error)) < 0 ? r : has_failed;
}

const Command notify_command = {
    .name = "notify",
    .summary = "Send a test message to each receiver of alerts",
    .example = "memmon notify --test",
    .prints_data = true,
    .asks_daemon = true,
    .options = { { "test", NULL, "send it; the status is 1 if a receiver did not take it" } },
    .run = run,
};
