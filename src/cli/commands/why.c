/* memmon why: what kind of memory grows in a process, a cgroup or the host, or fills it. */

#include "cli/output/why.h"
#include "cli/command.h"
#include "cli/output/output.h"

static int build_route(const Invocation *invocation, Buffer *route, pid_t *ret_pid, Error *error)
{
    static const char *const options[][2] = { { "unit", "unit" },
                                              { "container", "container_id" },
                                              { "cgroup", "cgroup" } };
    int subjects = invocation->operand_count,
        r = subjects > 0 ? invocation_pid(invocation, ret_pid, error) : 0;

    buffer_append_text(route, "/api/v1/why");
    if (subjects > 0)
        buffer_printf(route, "?subject=process&pid=%d", *ret_pid);
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(options); i++) {
        const char *value = NULL;

        r = invocation_label(invocation, options[i][0], &value, error);
        subjects += value != NULL;
        route_add_parameter(route, "subject", value ? "cgroup" : NULL);
        route_add_parameter(route, options[i][1], value);
    }
    if (r >= 0 && subjects > 1)
        return error_set(error, -EINVAL, "why takes only one of a PID, --unit, --container and --cgroup");
    return r >= 0 && route->failed ? error_set(error, -ENOMEM, "out of memory") : r;
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 }, text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *answer = NULL;
    pid_t pid = 0;

    int r = build_route(invocation, &route, &pid, error);
    if (r < 0)
        return r;
    do
        r = client_get(invocation->client, route.data, &answer, error);
    while (pid > 0 && client_wait_for_newborn(r, pid));
    if (r < 0)
        return r;
    if (!member_text(answer, "summary"))
        return error_set(error, -EBADMSG, "the reply has no answer; is that memmond?");

    why_write(&text, invocation->writer, answer);
    return output_flush(&text, error);
}

const Command why_command = {
    .name = "why",
    .operands = "[PID]",
    .max_operands = 1,
    .summary = "Say what kind of memory grows, in a process or on the host",
    .example = "memmon why --unit nginx",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        { "unit", "UNIT", "ask about a systemd unit, such as nginx" },
        { "container", "ID", "ask about a container, by the start of its ID" },
        { "cgroup", "PATH", "ask about a cgroup" },
    },
    .run = run,
};
