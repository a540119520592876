/* memmon show: one process in full. */

#include "cli/command.h"
#include "cli/output.h"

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
