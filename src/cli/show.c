/* memmon show: one process in full. */

#include "cli/command.h"
#include "cli/output.h"

/* JSON has them in the process, and CSV has room for only one kind of row. */
static void write_pools(Buffer *text, const cJSON *process)
{
    const cJSON *pools = cJSON_GetObjectItemCaseSensitive(process, "pools");
    Columns columns = { 0 };

    if (cJSON_GetArraySize(pools) == 0)
        return;
    columns_add(&columns, "pool");
    columns_add_field(&columns, FIELD_USED);
    columns_add_brief(&columns, SUBJECT_POOL);
    buffer_append_text(text, "\n");
    table_writer.write_list(text, &columns, process, pools);
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    Columns columns = { 0 };
    pid_t pid;

    int r = invocation_pid(invocation, &pid, error);
    if (r >= 0)
        r = client_await_process(invocation->client, pid, &process, error);
    if (r < 0)
        return r;

    columns_add_all(&columns, SUBJECT_PROCESS);
    invocation->writer->write_one(&text, &columns, process);
    if (invocation->writer == &table_writer)
        write_pools(&text, process);
    return output_flush(&text, error);
}

const Command show_command = {
    .name = "show",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show every figure of one process",
    .example = "memmon show 1",
    .prints_data = true,
    .asks_daemon = true,
    .run = run,
};
