/* memmon show: one process in full. */

#include "cli/command.h"
#include "cli/jvm/heap-columns.h"
#include "cli/output/output.h"

/* The committed heap comes last, next to what is beyond it: the two make up the process. */
static void write_jvm_heap(Buffer *text, const cJSON *process)
{
    Columns columns = { 0 };

    jvm_add_heap_columns(&columns);
    columns_add_field(&columns, FIELD_BEYOND_HEAP);
    buffer_append_text(text, "\n");
    table_writer.write_one(text, &columns, process);
}

/* JSON has them in the process, and CSV has room for only one kind of row. */
static void write_pools(Buffer *text, const cJSON *process, bool is_jvm)
{
    const cJSON *pools = member(process, "pools");
    Columns columns = { 0 };

    if (cJSON_GetArraySize(pools) == 0)
        return;
    columns_add(&columns, "pool");
    columns_add_field(&columns, FIELD_USED);
    columns_add_brief(&columns, SUBJECT_POOL);
    if (is_jvm)
        columns_add_field(&columns, FIELD_OOM_ERRORS);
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

    if ((r = jvm_expose_heap(process)) < 0)
        return error_set(error, r, "out of memory");
    bool is_jvm = r > 0, is_table = invocation->writer == &table_writer;

    columns_add_all(&columns, SUBJECT_PROCESS);
    if (is_jvm && !is_table)
        jvm_add_heap_columns(&columns);
    invocation->writer->write_one(&text, &columns, process);
    if (is_jvm && is_table)
        write_jvm_heap(&text, process);
    if (is_table)
        write_pools(&text, process, is_jvm);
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
