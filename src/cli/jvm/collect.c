/* memmon collect: forces a garbage collection in a JVM, and shows what is left. */

#include "cli/jvm/collection.h"
#include "cli/output/output.h"

static const Columns columns = {
    .items = {
        { "pid", "PID", COLUMN_NUMBER },
        { "time", "time", COLUMN_DATE },
        { "consumption_bytes", "consumption", COLUMN_BYTES },
        { "before_bytes", "used before", COLUMN_BYTES },
        { "freed_bytes", "freed", COLUMN_BYTES },
        { "committed_bytes", "committed", COLUMN_BYTES },
        { "limit_bytes", "limit", COLUMN_BYTES },
        { "collections_total", "collections", COLUMN_NUMBER },
        { "seconds", "pause", COLUMN_DURATION },
    },
    .count = 9,
};

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *collection = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    double timeout_seconds;
    pid_t pid;

    int r = invocation_pid(invocation, &pid, error);
    if (r >= 0)
        r = collection_parse_timeout(invocation, &timeout_seconds, error);
    if (r >= 0)
        r = collection_force(invocation->client, pid, timeout_seconds, &collection, error);
    if (r < 0)
        return r;

    invocation->writer->write_one(&text, &columns, collection);
    return output_flush(&text, error);
}

const Command collect_command = {
    .name = "collect",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Force a garbage collection in a JVM, and show what is left",
    .example = "memmon collect --timeout 30s 1234",
    .prints_data = true,
    .asks_daemon = true,
    .options = { COLLECTION_TIMEOUT_OPTION },
    .run = run,
};
