#include "http/routes.h"

#include "http/api.h"
#include "http/assets.h"
#include "http/notify-test.h"
#include "http/openapi.h"
#include "http/sampling.h"

static bool is_for_scrapers(const char *path)
{
    return streq(path, "/metrics") || streq(path, "/-/healthy") || streq(path, "/-/ready");
}

/* To err here keeps something from those who may see it, and gives nothing away. */
Secrecy routes_secrecy(const char *path)
{
    if (strstr(path, "/heap") || strstr(path, "/debug/pprof/") || strstr(path, "/incidents/") ||
        streq(path, API_PREFIX "why") || streq(path, API_PREFIX "alerts") ||
        streq(path, API_PREFIX "parts") || streq(path, API_PREFIX "lives") ||
        streq(path, API_PREFIX "compare") || streq(path, NOTIFY_TEST_PATH))
        return SECRECY_STACKS;
    return streq(path, "/metrics") || skip_prefix(path, API_PREFIX) ? SECRECY_PROCESSES : SECRECY_NONE;
}

Outcome routes_reply(Routes *routes, Request *request)
{
    Connection *connection = request->connection;
    const char *path = request->path;
    Outcome outcome = MHD_NO;
    Action action;

    if (!request->client->local && routes->model->settings->web.metrics_only && !is_for_scrapers(path))
        return reply_error(
            connection, MHD_HTTP_FORBIDDEN,
            "Since web.metrics_only is set, TCP serves only /metrics and health; use api.sock.");
    if (action_matches(request, "collect", &action))
        return collect_reply(&routes->collects, request, &action);
    if (action_matches(request, "sampling", &action))
        return action_admit(routes->model, request, "switch the sampling of", &action, &outcome)
                   ? sampling_reply(&routes->inquirer, request, &action)
                   : outcome;
    if (streq(path, NOTIFY_TEST_PATH))
        return notify_test_reply(routes->model, routes->event, &routes->tasks, request);
    if (!streq(request->method, MHD_HTTP_METHOD_GET) && !streq(request->method, MHD_HTTP_METHOD_HEAD))
        return reply_wrong_method(connection, "GET, HEAD");
    if (streq(path, "/-/healthy"))
        return reply_text(connection, CONTENT_TYPE_TEXT, "memmond is healthy.\n");
    if (assets_reply(request, &outcome))
        return outcome;
    if (routes->model->health.polls == 0)
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The first poll has not finished.");

    /* Not a part of it, since a scraper that silently lost series would silently lose its alerts. */
    if (streq(path, "/metrics") && !request->viewer.all_processes)
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "The metrics name every user's processes. %s",
                           viewer_refuse_processes(&request->viewer).text);
    if (streq(path, "/metrics"))
        return scrape_reply(&routes->scrapes, routes->model, connection);
    if (heap_reply(&routes->heaps, request, &outcome) ||
        incidents_reply(routes->incident_store, &routes->tasks, request, &outcome) ||
        past_reply(routes->model, routes->history, &routes->tasks, request, &outcome))
        return outcome;
    if (streq(path, API_PREFIX "why"))
        return why_reply(routes->model, routes->surveyor, &routes->tasks, request);
    if (streq(path, API_PREFIX "openapi.json"))
        return openapi_reply(connection);
    if (skip_prefix(path, API_PREFIX))
        return api_reply(routes->model, request);
    if (streq(path, "/-/ready"))
        return reply_text(connection, CONTENT_TYPE_TEXT, "memmond is ready.\n");
    return reply_error(connection, MHD_HTTP_NOT_FOUND, "There is no route %.80s.", path);
}

bool routes_resume(Routes *routes, double now)
{
    worker_collect(routes->inquirer.worker);
    bool resumed = tasks_resume(&routes->tasks, now);

    heap_sources_expire_symbols(&routes->heaps, now);
    return collect_resume(&routes->collects, now) || resumed;
}

void routes_forget(Routes *routes, const Client *client)
{
    tasks_forget(&routes->tasks, client);
    collect_forget(&routes->collects, client->connection);
}
