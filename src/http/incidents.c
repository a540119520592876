#include "http/incidents.h"

#include <stdio.h>

#include "base/clock.h"
#include "http/api.h"
#include "http/incident-task.h"
#include "render/subject.h"

static Outcome reply_list(const IncidentStore *incident_store, const Request *request)
{
    const char *stray = request_stray_parameter(request, (const char *[]){ "kind", "limit", NULL });
    const char *kind_name = request_parameter(request, "kind");
    int kind = kind_name ? incident_kind_from_name(kind_name) : -1;
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };
    const Incident *incident;
    size_t limit = SIZE_MAX, shown = 0;
    Error error;

    if (stray)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "The parameter \"%.80s\" is not kind or limit.", stray);
    if (kind_name && kind < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "The kind \"%.80s\" is not oom-kill, oom-exit, jvm-oom, critical-alert or stall.",
                           kind_name);
    if (api_parse_limit(request, &limit, &error) < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);

    json_open_object(&json, NULL);
    json_number(&json, "time", clock_seconds(CLOCK_REALTIME), 3);
    render_withheld(&json, &request->viewer);
    json_open_array(&json, "incidents");
    for (size_t i = 0; shown < limit && (incident = incident_store_at(incident_store, i)); i++)
        if ((kind < 0 || (int)incident->summary->kind == kind) &&
            viewer_sees_processes_of(&request->viewer, incident->summary->owner)) {
            incident_render(&json, incident, PART_SUMMARY, NULL);
            shown++;
        }
    json_close_array(&json);
    json_close_object(&json);
    return reply_json(request->connection, &body);
}

static Outcome reply_one(const IncidentStore *incident_store, Tasks *tasks, const Request *request,
                         const char *path, bool pprof)
{
    const char *rest = strchrnul(path, '/');
    IncidentQuery query = { .heap = streq(rest, pprof ? "/debug/pprof/heap" : "/heap"), .pprof = pprof };
    const char *stray =
        request_stray_parameter(request, (const char *[]){ "evidence", query.heap ? "view" : NULL, NULL });
    const char *evidence = request_parameter(request, "evidence") ?: "latest";
    const Viewer *viewer = &request->viewer;
    Connection *connection = request->connection;
    char id[81];
    Error error;

    snprintf(id, sizeof id, "%.*s", (int)(rest - path), path);
    const Incident *incident = incident_store_find(incident_store, id);
    if (!query.heap && (pprof || *rest))
        return reply_error(connection, MHD_HTTP_NOT_FOUND, "There is no route %.100s.", request->path);
    if (stray)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "This route takes no parameter \"%.80s\".",
                           stray);
    query.first = streq(evidence, "first");
    if (!query.first && !streq(evidence, "latest"))
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "The evidence \"%.80s\" is not first or latest.",
                           evidence);
    if (!viewer_sees_processes_of(viewer, incident ? incident->summary->owner : UID_UNKNOWN))
        return reply_error(connection, MHD_HTTP_NOT_FOUND, "You have no incident %s. %s", id,
                           viewer_refuse_processes(viewer).text);
    if (!incident)
        return reply_error(connection, MHD_HTTP_NOT_FOUND, "There is no incident %s.", id);
    if (api_parse_view(request, &query.view, &error) < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    if (query.heap && !viewer_sees_stacks_of(viewer, incident->summary->owner))
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "You may not see the stacks of incident %s. %s",
                           id, viewer_refuse_stacks(viewer).text);
    return incident_task_start(incident_store, tasks, request, incident, query);
}

bool incidents_reply(const IncidentStore *incident_store, Tasks *tasks, Request *request, Outcome *ret)
{
    const char *json = skip_prefix(request->path, API_PREFIX "incidents/"),
               *pprof = skip_prefix(request->path, "/incidents/");

    if (!json && !pprof && !streq(request->path, API_PREFIX "incidents"))
        return false;

    const char *problem = request_read_parameters(request);
    if (problem)
        *ret = reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", problem);
    else
        *ret = json || pprof ? reply_one(incident_store, tasks, request, json ? json : pprof, pprof)
                             : reply_list(incident_store, request);
    return true;
}
