/* memmon sampling: switches the agent in a running process on or off. */

#include <errno.h>
#include <limits.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/heap/options.h"
#include "cli/output/output.h"

static const Columns columns = {
    .items = {
        { "pid", "PID", COLUMN_NUMBER },
        { "sampling", "sampling", COLUMN_TEXT },
        { "sample_bytes", "sample interval", COLUMN_BYTES },
        { "garbage", "garbage kept", COLUMN_NUMBER },
    },
    .count = 4,
};

/* The daemon knows the agent's bounds, so only the form is checked here. */
static int build_route(const Invocation *invocation, pid_t pid, Buffer *route, Error *error)
{
    const char *state = invocation->operands[1], *size = invocation_option(invocation, "sample-bytes"),
               *garbage = invocation_option(invocation, "garbage"),
               *agent = invocation_option(invocation, "agent");
    uint64_t count;
    double bytes;

    if (!streq(state, "on") && !streq(state, "off"))
        return error_set(error, -EINVAL, "expected on or off, not \"%.80s\"", state);
    if (size && parse_size(size, &bytes) < 0)
        return error_set(error, -EINVAL, "--sample-bytes takes a size such as 512K, not \"%.80s\"", size);
    if (garbage && parse_unsigned(garbage, INT_MAX, &count) < 0)
        return error_set(error, -EINVAL, "--garbage takes a whole number, not \"%.80s\"", garbage);
    int r = heap_check_agent(agent, error);
    if (r < 0)
        return r;

    buffer_printf(route, "/api/v1/processes/%d/sampling?enabled=%s", pid,
                  streq(state, "on") ? "true" : "false");
    route_add_parameter(route, "sample_bytes", size);
    route_add_parameter(route, "garbage", garbage);
    route_add_parameter(route, "agent", agent);
    return route->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 }, text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *answer = NULL;
    pid_t pid;

    int r = invocation_pid(invocation, &pid, error);
    if (r < 0 || (r = build_route(invocation, pid, &route, error)) < 0)
        return r;
    do
        r = client_post(invocation->client, route.data, &answer, error);
    while (client_wait_for_newborn(r, pid));
    if (r < 0)
        return r;
    if (!cJSON_IsBool(member(answer, "sampling")))
        return error_set(error, -EBADMSG, "the reply is not about sampling; is that memmond?");

    invocation->writer->write_one(&text, &columns, answer);
    return output_flush(&text, error);
}

const Command sampling_command = {
    .name = "sampling",
    .operands = "PID on|off",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Switch heap sampling in a process that has the agent",
    .example = "memmon sampling 1234 on --sample-bytes 64K",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        { "sample-bytes", "SIZE", "take a sample for about this many bytes allocated; 0 takes all" },
        { "garbage", "N", "how many entries each garbage view keeps" },
        { "agent", "AGENT", "only native or only jvm, in a process that has both" },
    },
    .run = run,
};
