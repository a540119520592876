#include "http/heap.h"

#include <stdio.h>

#include "base/clock.h"
#include "http/api.h"
#include "model/group.h"
#include "render/heap.h"

/* Within the time that scrapers wait. The look-ups go on, so a later request has the names. */
#define PATIENCE_SECONDS 10

enum {
    DEFAULT_STACKS = 200,
    MAX_JSON_BYTES = 16 << 20,
};

typedef struct Target {
    SubjectKind kind;
    char key[GROUP_NAME_SIZE];
} Target;

/* A group's name may hold slashes, so the path is matched from both ends. */
static bool match_path(const char *path, const char *prefix, const char *suffix, Target *ret)
{
    const char *rest = skip_prefix(path, prefix);
    const char *pid = rest ? skip_prefix(rest, "processes/") : NULL,
               *key = pid || !rest ? pid : skip_prefix(rest, "groups/");

    if (!key || strlen(key) <= strlen(suffix) || !streq(key + strlen(key) - strlen(suffix), suffix))
        return false;
    ret->kind = pid ? SUBJECT_PROCESS : SUBJECT_GROUP;
    snprintf(ret->key, sizeof ret->key, "%.*s", (int)(strlen(key) - strlen(suffix)), key);
    return true;
}

static int parse_query(const Request *request, HeapQuery *query, Error *error)
{
    /* Scrapers add "seconds" and the like, which mean nothing here. */
    const char *stray =
        query->pprof
            ? NULL
            : request_stray_parameter(request, (const char *[]){ "view", "limit", "agent", "exited", NULL });

    if (stray)
        return error_set(error, -EINVAL, "The parameter \"%.80s\" is not view, limit, agent or exited.",
                         stray);
    const char *exited = request_parameter(request, "exited");
    query->exited = exited && streq(exited, "true");
    if (exited && !query->exited && !streq(exited, "false"))
        return error_set(error, -EINVAL, "The parameter \"exited\" must be true or false.");
    query->limit = query->pprof ? SIZE_MAX : DEFAULT_STACKS;
    query->view = query->pprof ? VIEW_ALL : VIEW_LIVE;
    if (api_parse_limit(request, &query->limit, error) < 0 ||
        api_parse_view(request, &query->view, error) < 0)
        return -EINVAL;
    return api_parse_agents(request, &query->agents, error);
}

static Outcome reply_profile(const HeapRoutes *routes, const HeapWaiter *waiter)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    if (symbols_have_gaps(routes->symbols))
        return reply_error(waiter->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "The daemon lacked memory or descriptors to name the frames; try again.");
    symbols_attach(routes->symbols, waiter->profile);
    if (waiter->query.pprof)
        return reply_pprof(waiter->connection, waiter->profile, waiter->query.view, waiter->query.allocs);
    json_open_object(&json, NULL);
    render_heap(&json, waiter->profile, waiter->query.view, MAX_JSON_BYTES);
    json_bool(&json, "symbols_pending", !symbols_are_ready(routes->symbols, waiter->ticket));
    json_close_object(&json);
    return reply_json(waiter->connection, &body);
}

static HeapWaiter *find_waiter(HeapRoutes *routes, const Connection *connection)
{
    for (int i = 0; i < MAX_HEAP_WAITERS; i++)
        if (routes->waiters[i].connection == connection)
            return &routes->waiters[i];
    return NULL;
}

void heap_forget(HeapRoutes *routes, const Connection *connection)
{
    HeapWaiter *waiter = find_waiter(routes, connection);

    if (!waiter)
        return;
    profile_free(waiter->profile);
    *waiter = (HeapWaiter){ 0 };
}

/* The last slot is kept for requests that are answered at once, with the names that are known. */
static bool may_wait(HeapRoutes *routes, const HeapWaiter *waiter)
{
    size_t held = 0;

    for (const HeapWaiter *other = routes->waiters; other < routes->waiters + MAX_HEAP_WAITERS; other++)
        held += other != waiter && other->profile ? other->profile->nodes_read : 0;
    if (held < PROFILE_MAX_NODES && waiter < routes->waiters + MAX_HEAP_WAITERS - 1)
        return true;
    routes->model->health.bound_hits[BOUND_HEAP_REQUESTS]++;
    return false;
}

static void tend_symbols_if_idle(HeapRoutes *routes, double now)
{
    for (int i = 0; i < MAX_HEAP_WAITERS; i++)
        if (routes->waiters[i].connection)
            return;
    symbols_tend(routes->symbols, now);
}

static Outcome begin(HeapRoutes *routes, Request *request, const Target *target, HeapQuery query)
{
    Connection *connection = request->connection;
    HeapWaiter *waiter = find_waiter(routes, NULL);
    const char *problem = request_read_parameters(request);
    double now = clock_since_boot();
    const Subject *subject;
    Outcome outcome = MHD_NO;
    Error error;

    if (problem || parse_query(request, &query, &error) < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", problem ? problem : error.message);
    if (query.exited && (routes->model->settings->follow_pid == 0 || target->kind != SUBJECT_GROUP))
        return reply_error(connection, MHD_HTTP_BAD_REQUEST,
                           "Only the group of a daemon with --follow keeps those that have exited.");
    if (!(subject = api_find(routes->model, connection, target->kind, target->key, &outcome)))
        return outcome;

    int r =
        agents_profile(routes->agents, query.exited ? NULL : subject, query.agents, now, &waiter->profile);
    if (r == -ENOENT)
        return reply_error(connection, MHD_HTTP_NOT_FOUND, NO_AGENT_SENTENCE,
                           subject_names[target->kind].singular, target->key);
    if (r < 0)
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The agent's table cannot be read: %s.",
                           strerror(-r));

    profile_select(waiter->profile, query.view, query.limit);
    tend_symbols_if_idle(routes, now);
    uint64_t ticket = symbols_request(routes->symbols, waiter->profile);
    *waiter =
        (HeapWaiter){ connection, !symbols_are_ready(routes->symbols, ticket) && may_wait(routes, waiter),
                      query,      waiter->profile,
                      ticket,     now + PATIENCE_SECONDS };
    if (waiter->suspended)
        MHD_suspend_connection(connection);
    return MHD_YES;
}

bool heap_reply(HeapRoutes *routes, Request *request, Outcome *ret)
{
    Target target;
    HeapQuery query = { .allocs = match_path(request->path, "/", "/debug/pprof/allocs", &target) };

    query.pprof = query.allocs || match_path(request->path, "/", "/debug/pprof/heap", &target);
    if (!query.pprof && !match_path(request->path, API_PREFIX, "/heap", &target))
        return false;

    /* A body would bring further calls while the request is suspended. */
    if (request_has_body(request))
        *ret = reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "This route takes no body.");
    else if (!find_waiter(routes, request->connection))
        *ret = begin(routes, request, &target, query);
    const HeapWaiter *waiter = find_waiter(routes, request->connection);
    if (waiter && !waiter->suspended) {
        *ret = reply_profile(routes, waiter);
        heap_forget(routes, request->connection);
    }
    return true;
}

bool heap_resume(HeapRoutes *routes, double now)
{
    bool resumed = false;

    for (HeapWaiter *waiter = routes->waiters; waiter < routes->waiters + MAX_HEAP_WAITERS; waiter++) {
        if (!waiter->suspended ||
            (now < waiter->deadline && !symbols_are_ready(routes->symbols, waiter->ticket)))
            continue;
        waiter->suspended = false;
        MHD_resume_connection(waiter->connection);
        resumed = true;
    }
    tend_symbols_if_idle(routes, now);
    return resumed;
}
