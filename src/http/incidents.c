#include "http/incidents.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "http/api.h"
#include "render/json.h"
#include "render/pprof.h"

static Outcome reply_list(const Archive *archive, const Request *request)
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
                           "The kind \"%.80s\" is not oom-kill, jvm-oom or critical-alert.", kind_name);
    if (api_parse_limit(request, &limit, &error) < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);

    json_open_object(&json, NULL);
    json_number(&json, "time", clock_seconds(CLOCK_REALTIME), 3);
    json_open_array(&json, "incidents");
    for (size_t i = 0; shown < limit && (incident = archive_at(archive, i)); i++)
        if (kind < 0 || (int)incident->kind == kind) {
            buffer_append_text(&body, shown++ > 0 ? "," : "");
            incident_render(incident, NULL, &body);
        }
    json_close_array(&json);
    json_close_object(&json);
    return reply_json(request->connection, &body);
}

static Outcome reply_heap(const Request *request, const char *id, const Buffer *whole, bool pprof)
{
    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_Parse(whole->data);
    CLEANUP(buffer_done) Buffer body = { 0 };
    HeapView view = VIEW_LIVE;
    Error error;

    if (api_parse_view(request, &view, &error) < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    const cJSON *heap = incident_heap_view(root, view);
    if (root && !heap)
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND,
                           "The incident %s has no heap profile, since its process had no agent.", id);

    CLEANUP(freep) char *text = pprof ? NULL : cJSON_PrintUnformatted(heap);
    CLEANUP(profile_freep) Profile *profile = pprof && heap ? incident_heap_profile(heap) : NULL;
    if (text) {
        buffer_append_text(&body, text);
        return reply_json(request->connection, &body);
    }
    return profile ? reply_pprof(request->connection, profile, view, false) : MHD_NO;
}

static Outcome reply_one(const Archive *archive, const Request *request, const char *path, bool pprof)
{
    const char *rest = strchrnul(path, '/');
    bool heap = pprof ? streq(rest, "/debug/pprof/heap") : streq(rest, "/heap");
    const char *stray =
        pprof ? NULL : request_stray_parameter(request, (const char *[]){ heap ? "view" : NULL, NULL });
    CLEANUP(buffer_done) Buffer whole = { 0 };
    char id[81];
    Error error;

    snprintf(id, sizeof id, "%.*s", (int)(rest - path), path);
    const Incident *incident = archive_find(archive, id);
    if (!heap && (pprof || *rest))
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND, "There is no route %.100s.",
                           request->path);
    if (stray)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "This route takes no parameter \"%.80s\".", stray);
    if (!incident)
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND, "There is no incident %s.", id);
    int r = archive_read(archive, incident, &whole, &error);
    if (r < 0)
        return reply_error(request->connection,
                           r == -ENOENT ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE,
                           "The file of incident %s cannot be read: %s.", id, error.message);
    return heap ? reply_heap(request, id, &whole, pprof) : reply_json(request->connection, &whole);
}

bool incidents_reply(const Archive *archive, Request *request, Outcome *ret)
{
    const char *json = skip_prefix(request->path, API_PREFIX "incidents/"),
               *pprof = skip_prefix(request->path, "/incidents/");

    if (!json && !pprof && !streq(request->path, API_PREFIX "incidents"))
        return false;

    const char *problem = request_read_parameters(request);
    if (problem)
        *ret = reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", problem);
    else
        *ret = json || pprof ? reply_one(archive, request, json ? json : pprof, pprof)
                             : reply_list(archive, request);
    return true;
}
