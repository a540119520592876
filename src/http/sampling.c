#include "http/sampling.h"

#include "base/log.h"
#include "base/units.h"
#include "http/api.h"
#include "render/json.h"
#include "runtime/runtimes.h"

static int parse_control(Request *request, TableControl *control, Error *error)
{
    const char *stray = request_stray_parameter(
        request, (const char *[]){ "enabled", "sample_bytes", "garbage", "agent", NULL });
    const char *enabled = request_parameter(request, "enabled"),
               *size = request_parameter(request, "sample_bytes");
    const char *garbage = request_parameter(request, "garbage");
    double sample_bytes = (double)control->sample_bytes;
    uint64_t count = control->garbage;

    if (stray || request_has_body(request))
        return error_set(error, -EINVAL,
                         "This route takes enabled, sample_bytes, garbage and agent in the query string, and "
                         "nothing else.");
    if (!enabled || (!streq(enabled, "true") && !streq(enabled, "false")))
        return error_set(error, -EINVAL, "The parameter \"enabled\" must be true or false.");
    if (size && (parse_size(size, &sample_bytes) < 0 || sample_bytes > (double)TABLE_MAX_SAMPLE_BYTES))
        return error_set(error, -EINVAL, "The sample_bytes \"%.80s\" is not a size from 0 to 4G.", size);
    if (garbage && parse_unsigned(garbage, TABLE_MAX_GARBAGE, &count) < 0)
        return error_set(error, -EINVAL, "The garbage \"%.80s\" is not a whole number from 0 to %d.", garbage,
                         TABLE_MAX_GARBAGE);
    *control = (TableControl){ (uint64_t)sample_bytes, (uint32_t)count, streq(enabled, "true") };
    return 0;
}

static Outcome reply_control(Connection *connection, const Process *process, const TableControl *control)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    json_open_object(&json, NULL);
    json_number(&json, "pid", process->pid, 0);
    json_bool(&json, "sampling", control->enabled);
    json_number(&json, "sample_bytes", (double)control->sample_bytes, 0);
    json_number(&json, "garbage", control->garbage, 0);
    json_close_object(&json);
    return reply_json(connection, &body);
}

/* Returns the status to answer with. What the request does not set, each agent keeps. */
static unsigned switch_agent(const TableFile *file, Request *request, TableControl *ret, Error *error)
{
    TableHeader header;
    int r = table_read_header(file->fd, &header);

    if (r == 0 && parse_control(request, &header.control, error) < 0)
        return MHD_HTTP_BAD_REQUEST;
    if (r < 0 || (r = table_write_control(file->fd, &header.control)) < 0) {
        error_set(error, r, "The agent's table cannot be written: %s.", strerror(-r));
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    *ret = header.control;
    return MHD_HTTP_OK;
}

Outcome sampling_reply(const Inquirer *inquirer, Request *request, const Action *action)
{
    const char *problem = request_read_parameters(request);
    const Process *process = action->process;
    unsigned kinds = 0, status = MHD_HTTP_OK;
    TableControl control = { 0 };
    Error error;

    if (problem || api_parse_agents(request, &kinds, &error) < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s",
                           problem ? problem : error.message);
    if (!(kinds & process->agents))
        return inquiry_reply_no_agent(inquirer, request, &process->subject, kinds, false);
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        if (runtimes[kind]->fixed_sampling && (kinds & process->agents) == 1U << kind)
            return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s",
                               runtimes[kind]->fixed_sampling);
        kinds &= runtimes[kind]->fixed_sampling ? ~(1U << kind) : ALL_AGENTS;
    }
    for (AgentKind kind = 0; kind < AGENT_KINDS && status == MHD_HTTP_OK; kind++)
        if (kinds & process->agents & 1U << kind)
            status = switch_agent(agents_find(inquirer->agents, process, kind), request, &control, &error);
    if (status != MHD_HTTP_OK)
        return reply_error(request->connection, status, "%s", error.message);

    log_info("user %u switched sampling %s for %s (PID %d)", action->caller, control.enabled ? "on" : "off",
             process->comm, process->pid);
    return reply_control(request->connection, process, &control);
}
