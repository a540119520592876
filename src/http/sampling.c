#include "http/sampling.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/units.h"
#include "http/api.h"
#include "render/json.h"

/* UID_UNKNOWN over TCP. */
static uid_t caller_of(Connection *connection)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, domain = 0;
    struct ucred credentials;

    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof domain }) < 0 ||
        domain != AF_UNIX ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof credentials }) < 0)
        return UID_UNKNOWN;
    return credentials.uid;
}

static int parse_control(Request *request, TableControl *control, Error *error)
{
    const char *problem = request_read_parameters(request);
    const char *stray =
        request_stray_parameter(request, (const char *[]){ "enabled", "sample_bytes", "garbage", NULL });
    const char *enabled = request_parameter(request, "enabled"),
               *size = request_parameter(request, "sample_bytes");
    const char *garbage = request_parameter(request, "garbage");
    double sample_bytes = (double)control->sample_bytes;
    uint64_t count = control->garbage;

    if (problem)
        return error_set(error, -EINVAL, "%s", problem);
    if (stray || request_has_body(request))
        return error_set(
            error, -EINVAL,
            "This route takes enabled, sample_bytes and garbage in the query string, and nothing else.");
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

static Outcome switch_sampling(const Model *model, const Agents *agents, Request *request, const char *pid)
{
    Connection *connection = request->connection;
    uid_t caller = caller_of(connection);
    TableControl control = { 0 };
    Outcome outcome = MHD_NO;
    Error error;

    if (!streq(request->method, MHD_HTTP_METHOD_POST))
        return reply_wrong_method(connection, "POST");
    if (caller == UID_UNKNOWN)
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "TCP is read-only; use api.sock.");
    const Process *process = (const Process *)api_find(model, connection, SUBJECT_PROCESS, pid, &outcome);
    if (!process)
        return outcome;
    if (caller != 0 && caller != process->status.uid)
        return reply_error(connection, MHD_HTTP_FORBIDDEN,
                           "Only root and its owner may switch the sampling of process %s.", pid);

    int r = agents_get_control(agents, process, &control);
    if (r == -ENOENT)
        return reply_error(connection, MHD_HTTP_NOT_FOUND, NO_AGENT_SENTENCE, "process", pid);
    if (r == 0 && parse_control(request, &control, &error) < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    if (r < 0 || (r = agents_set_control(agents, process, &control)) < 0)
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "The agent's table cannot be written: %s.", strerror(-r));

    log_info("user %u switched sampling %s for %s (PID %d)", caller, control.enabled ? "on" : "off",
             process->comm, process->pid);
    return reply_control(connection, process, &control);
}

bool sampling_reply(const Model *model, const Agents *agents, Request *request, Outcome *ret)
{
    const char *rest = skip_prefix(request->path, API_PREFIX "processes/"),
               *slash = rest ? strchr(rest, '/') : NULL;
    char pid[32];

    if (!slash || !streq(slash, "/sampling"))
        return false;
    snprintf(pid, sizeof pid, "%.*s", (int)(slash - rest), rest);
    *ret = switch_sampling(model, agents, request, pid);
    return true;
}
