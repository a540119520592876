#include "http/collect.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "http/api.h"
#include "render/json.h"
#include "runtime/info.h"
#include "runtime/jvm/table.h"

#define DEFAULT_TIMEOUT_SECONDS 10
#define MAX_TIMEOUT_SECONDS 60

static CollectWaiter *find_waiter(CollectRoute *route, const Connection *connection)
{
    for (int i = 0; i < MAX_COLLECT_WAITERS; i++)
        if (route->waiters[i].connection == connection)
            return &route->waiters[i];
    return NULL;
}

void collect_forget(CollectRoute *route, const Connection *connection)
{
    CollectWaiter *waiter = find_waiter(route, connection);

    if (waiter)
        *waiter = (CollectWaiter){ 0 };
}

/* Returns -ESRCH if the JVM has gone, and -EAGAIN until it has answered. */
static int read_answer(const CollectRoute *route, const CollectWaiter *waiter, JvmHeader *ret)
{
    const Process *process = hashmap_get(&route->model->by_serial, waiter->serial);
    const TableFile *file = process ? agents_find(route->agents, process, AGENT_JVM) : NULL;

    if (!file)
        return -ESRCH;
    return jvm_table_read_header(file->fd, ret) < 0 || ret->figures.answer.request < waiter->request ? -EAGAIN
                                                                                                     : 0;
}

static Outcome reply_answer(Connection *connection, const char *pid, const JvmFigures *figures)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };
    double before = jvm_figure(figures->answer.before_bytes), after = jvm_figure(figures->answer.after_bytes);

    json_open_object(&json, NULL);
    json_number(&json, "pid", proc_pid_from_name(pid), 0);
    json_number(&json, "time", clock_seconds(CLOCK_REALTIME), 3);
    json_number(&json, "consumption_bytes", after, 0);
    json_number(&json, "before_bytes", before, 0);
    json_number(&json, "freed_bytes", after > before ? 0 : before - after, 0);
    json_number(&json, "committed_bytes", jvm_figure(figures->heap.committed_bytes), 0);
    json_number(&json, "limit_bytes", jvm_figure(figures->heap.limit_bytes), 0);
    json_number(&json, "collections_total", jvm_figure(figures->collections), 0);
    json_number(&json, "seconds", (double)figures->answer.microseconds / 1e6, 6);
    json_close_object(&json);
    return reply_json(connection, &body);
}

static Outcome finish(const CollectRoute *route, const CollectWaiter *waiter, const char *pid)
{
    JvmHeader header;
    int r = read_answer(route, waiter, &header);

    if (r == -ESRCH)
        return reply_error(waiter->connection, MHD_HTTP_NOT_FOUND,
                           "The process %s exited before it collected.", pid);
    if (r < 0)
        return reply_error(waiter->connection, MHD_HTTP_GATEWAY_TIMEOUT,
                           "The JVM %s did not finish a collection within %s. It may be stopped or very "
                           "busy, and may still collect.",
                           pid, format_duration(waiter->timeout_seconds).text);
    if (!header.figures.answer.ran)
        return reply_error(waiter->connection, MHD_HTTP_CONFLICT,
                           "The JVM %s was asked to collect and did not. Its collector may be Epsilon, or "
                           "native code may be holding an array.",
                           pid);
    return reply_answer(waiter->connection, pid, &header.figures);
}

static int parse_timeout(Request *request, double *ret_seconds, Error *error)
{
    const char *problem = request_read_parameters(request), *text = request_parameter(request, "timeout");

    *ret_seconds = DEFAULT_TIMEOUT_SECONDS;
    if (problem)
        return error_set(error, -EINVAL, "%s", problem);
    if (request_stray_parameter(request, (const char *[]){ "timeout", NULL }) || request_has_body(request))
        return error_set(error, -EINVAL, "This route takes timeout in the query string, and nothing else.");
    if (text &&
        (parse_duration(text, ret_seconds) < 0 || *ret_seconds <= 0 || *ret_seconds > MAX_TIMEOUT_SECONDS))
        return error_set(error, -EINVAL, "The timeout \"%.80s\" is not a duration from 1ms to %ds.", text,
                         MAX_TIMEOUT_SECONDS);
    return 0;
}

static CollectWaiter *find_room(CollectRoute *route, uid_t caller)
{
    unsigned own = 0;

    for (int i = 0; i < MAX_COLLECT_WAITERS; i++)
        own += route->waiters[i].connection && route->waiters[i].caller == caller;
    CollectWaiter *waiter = own < MAX_COLLECT_WAITERS_PER_USER ? find_waiter(route, NULL) : NULL;
    route->model->health.bound_hits[BOUND_COLLECT_REQUESTS] += !waiter;
    return waiter;
}

static Outcome begin(CollectRoute *route, Request *request, const Action *action)
{
    Connection *connection = request->connection;
    const TableFile *file = agents_find(route->agents, action->process, AGENT_JVM);
    CollectWaiter new = { connection, true, action->caller, .serial = action->process->subject.serial };
    CollectWaiter *waiter;
    Error error;

    if (parse_timeout(request, &new.timeout_seconds, &error) < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    if (!file)
        return inquiry_reply_no_agent(route->inquirer, request, &action->process->subject, 1U << AGENT_JVM,
                                      false);
    if (!(waiter = find_room(route, action->caller)))
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "Too many collections are being waited for.");
    int r = jvm_table_request_collection(file->fd, &new.request);
    if (r < 0)
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "The agent's table cannot be written: %s.", strerror(-r));

    /* Not a notice, since "memmon watch --collect" asks every second. */
    log_debug("user %u asked %s (PID %s) to collect", action->caller, action->process->comm, action->pid);
    new.deadline = clock_since_boot() + new.timeout_seconds;
    *waiter = new;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

Outcome collect_reply(CollectRoute *route, Request *request, Action *action)
{
    const CollectWaiter *waiter = find_waiter(route, request->connection);
    Outcome outcome = MHD_NO;

    if (waiter) {
        outcome = finish(route, waiter, action->pid);
        collect_forget(route, request->connection);
    } else if (action_admit(route->model, request, "force a collection in", action, &outcome)) {
        outcome = begin(route, request, action);
    }
    return outcome;
}

bool collect_resume(CollectRoute *route, double now)
{
    bool resumed = false;
    JvmHeader header;

    for (CollectWaiter *waiter = route->waiters; waiter < route->waiters + MAX_COLLECT_WAITERS; waiter++) {
        if (!waiter->suspended || (now < waiter->deadline && read_answer(route, waiter, &header) == -EAGAIN))
            continue;
        waiter->suspended = false;
        MHD_resume_connection(waiter->connection);
        resumed = true;
    }
    return resumed;
}

bool collect_is_waiting(const CollectRoute *route)
{
    for (int i = 0; i < MAX_COLLECT_WAITERS; i++)
        if (route->waiters[i].suspended)
            return true;
    return false;
}
