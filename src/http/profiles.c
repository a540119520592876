#include "http/profiles.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "http/api.h"
#include "model/group.h"

enum {
    DEFAULT_STACKS = 200,
    MAX_SECONDS = 60,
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

static int parse_seconds(const Request *request, HeapQuery *query, Error *error)
{
    const char *text = request_parameter(request, "seconds");
    uint64_t seconds = 0;

    if (text && (parse_unsigned(text, MAX_SECONDS, &seconds) < 0 || seconds == 0))
        return error_set(error, -EINVAL, "The seconds \"%.80s\" are not a whole number from 1 to %d.", text,
                         MAX_SECONDS);
    if (text && (query->exited || query->view != VIEW_ALL))
        return error_set(error, -EINVAL, "The parameter \"seconds\" goes with neither view nor exited.");
    query->seconds = (double)seconds;
    return 0;
}

static int parse_query(const Request *request, HeapQuery *query, Error *error)
{
    /* Go's "gc" asks for a profile without garbage, which the native agent's always is. */
    const char *stray =
        request_stray_parameter(request, (const char *[]){ "view", "limit", "agent", "exited", "since",
                                                           query->pprof ? "seconds" : "frames",
                                                           query->pprof ? "gc" : NULL, "debug", NULL });
    const char *debug = request_parameter(request, "debug");

    if (stray)
        return error_set(error, -EINVAL,
                         "The parameter \"%.80s\" is not %sview, limit, agent, since or exited.", stray,
                         query->pprof ? "seconds, " : "frames, ");
    if (debug && !streq(debug, "0"))
        return error_set(error, -EINVAL,
                         "This route has no text form, which \"debug\" asks for; use memmon heap.");
    const char *exited = request_parameter(request, "exited");
    query->at_peak = exited && streq(exited, "peak");
    query->exited = query->at_peak || (exited && streq(exited, "true"));
    if (exited && !query->exited && !streq(exited, "false"))
        return error_set(error, -EINVAL, "The parameter \"exited\" must be true, false or peak.");
    const char *frames = request_parameter(request, "frames");
    query->as_tree = frames && streq(frames, "tree");
    if (frames && !query->as_tree && !streq(frames, "list"))
        return error_set(error, -EINVAL, "The parameter \"frames\" must be list or tree.");
    query->limit = query->pprof ? SIZE_MAX : DEFAULT_STACKS;
    query->view = query->pprof ? VIEW_ALL : VIEW_LIVE;
    if (api_parse_limit(request, &query->limit, error) < 0 ||
        api_parse_view(request, &query->view, error) < 0 || parse_seconds(request, query, error) < 0)
        return -EINVAL;
    if (api_parse_time(request, "since", &query->since, error) < 0)
        return -EINVAL;
    if (request_parameter(request, "since")) {
        if (query->exited || query->seconds > 0 || (query->view != VIEW_LIVE && query->view != VIEW_ALL))
            return error_set(error, -EINVAL, "The parameter \"since\" goes only with the live view of now.");
        if (query->since > clock_seconds(CLOCK_REALTIME) + MINUTE_SECONDS)
            return error_set(error, -EINVAL, "The time \"since\" is in the future.");
        query->since = fmax(query->since, 1);
        query->view = VIEW_LIVE;
    }
    query->main_only = streq(request_parameter(request, "agent") ?: "", "main");
    query->agents = ALL_AGENTS;
    return query->main_only ? 0 : api_parse_agents(request, &query->agents, error);
}

typedef struct Asker {
    const Viewer *viewer;
    const Inquirer *inquirer;
} Asker;

static bool may_see(const Process *process, const void *context)
{
    const Asker *asker = context;

    return inquirer_may_show(asker->inquirer, asker->viewer, process);
}

static Outcome begin(HeapSources *sources, Request *request, const Target *target, HeapQuery query)
{
    Connection *connection = request->connection;
    const char *problem = request_read_parameters(request), *kind = subject_names[target->kind].singular;
    CLEANUP(sum_done) Sum sum = SUM_NONE;
    Outcome outcome = MHD_NO;
    const Subject *subject;
    Error error;

    if (problem || parse_query(request, &query, &error) < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", problem ? problem : error.message);
    if (query.exited &&
        (!sources->model->settings->policies.keeps_exited_tables || target->kind != SUBJECT_GROUP))
        return reply_error(connection, MHD_HTTP_BAD_REQUEST,
                           "Only the group of a daemon with --follow keeps those that have exited.");
    if (!(subject = api_find(sources->model, request, target->kind, target->key, &outcome)))
        return outcome;
    if (sum_choose(&sum, sources->model, sources->agents, query.exited ? NULL : subject, query.agents,
                   may_see, &(Asker){ &request->viewer, sources->inquirer }) < 0)
        return MHD_NO;
    if (query.main_only || query.at_peak)
        sum_keep_main(&sum, query.at_peak);

    if (sum.count == 0 && sum.withheld > 0)
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "You may not see the stacks of %s %.100s. %s",
                           kind, target->key, viewer_refuse_stacks(&request->viewer).text);
    if (sum.count == 0)
        return inquiry_reply_no_agent(sources->inquirer, request, subject, query.agents, false);
    return heap_task_start(sources, request, subject, &query, &sum);
}

/* The sentence of the heap's 404 as an ordinary answer, since a browser logs each failed request. */
static Outcome advise(HeapSources *sources, Request *request, const Target *target)
{
    const char *problem = request_read_parameters(request);
    const char *stray = problem ? NULL : request_stray_parameter(request, (const char *[]){ "agent", NULL });
    Outcome outcome = MHD_NO;
    unsigned kinds;
    Error error;

    if (stray)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "The parameter \"%.80s\" is not agent.",
                           stray);
    if (problem || api_parse_agents(request, &kinds, &error) < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", problem ?: error.message);

    const Subject *subject = api_find(sources->model, request, target->kind, target->key, &outcome);
    return subject ? inquiry_reply_no_agent(sources->inquirer, request, subject, kinds, true) : outcome;
}

bool heap_reply(HeapSources *sources, Request *request, Outcome *ret)
{
    Target target;
    HeapQuery query = { .allocs = match_path(request->path, "/", "/debug/pprof/allocs", &target) };

    if (match_path(request->path, API_PREFIX, "/heap-advice", &target)) {
        *ret = advise(sources, request, &target);
        return true;
    }
    query.pprof = query.allocs || match_path(request->path, "/", "/debug/pprof/heap", &target);
    if (!query.pprof && !match_path(request->path, API_PREFIX, "/heap", &target))
        return false;
    *ret = begin(sources, request, &target, query);
    return true;
}
