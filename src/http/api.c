#include "http/api.h"

#include <errno.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "model/kinds.h"
#include "model/process.h"
#include "procfs/process.h"
#include "render/daemon.h"
#include "render/listing.h"
#include "render/profile.h"
#include "render/subject.h"

enum {
    MAX_HOST_BYTES = 260
};

/* A time in milliseconds is larger. */
#define MAX_UNIX_SECONDS 1e11

typedef void SubjectRenderer(Json *json, const Model *model, const Viewer *viewer, const Subject *subject);

static int parse_listing_parameter(ListingQuery *query, const Label *given, Error *error)
{
    const char *plural = subject_names[query->kind].plural;

    if (streq(given->name, "sort")) {
        int id = field_from_name(given->value);
        query->sort_label = subject_label_index(query->kind, given->value);
        if (streq(given->value, "program") && subject_label_index(query->kind, "comm") >= 0)
            query->sort_label = SORT_BY_PROGRAM;
        if (id >= 0 && field_applies(id, query->kind))
            query->sort = id;
        else if (query->sort_label < 0)
            return error_set(error, -EINVAL, "\"%.80s\" is not a field of %s, nor a label.", given->value,
                             plural);
    } else if (streq(given->name, "sparkline")) {
        uint64_t count;
        if (parse_unsigned(given->value, MAX_SPARKLINE, &count) < 0 || count < 2)
            return error_set(error, -EINVAL, "The sparkline \"%.80s\" is not a whole number from 2 to %d.",
                             given->value, MAX_SPARKLINE);
        query->sparkline = (size_t)count;
    } else if (streq(given->name, "cgroup") && query->kind == SUBJECT_PROCESS) {
        query->cgroup = given->value;
    } else if (streq(given->name, "order")) {
        query->ascending = streq(given->value, "ascending");
        if (!query->ascending && !streq(given->value, "descending"))
            return error_set(error, -EINVAL, "The order \"%.80s\" is not ascending or descending.",
                             given->value);
    } else if (streq(given->name, "search")) {
        query->search = given->value;
    } else if (!streq(given->name, "limit")) {
        int index = subject_label_index(query->kind, given->name);
        if (index < 0)
            return error_set(
                error, -EINVAL,
                "The parameter \"%.80s\" is not sort, order, search, limit, sparkline or a label of %s.",
                given->name, plural);
        query->labels[index] = given->value;
    }
    return 0;
}

static Outcome reply_listing(const Model *model, const Request *request, SubjectKind kind)
{
    Connection *connection = request->connection;
    ListingQuery query = { .kind = kind, .sort = FIELD_CONSUMPTION, .sort_label = -1, .limit = SIZE_MAX };
    Outcome outcome = MHD_NO;
    Error error;

    if (api_parse_limit(request, &query.limit, &error) < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    for (size_t i = 0; i < request->count; i++)
        if (parse_listing_parameter(&query, &request->parameters[i], &error) < 0)
            return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);

    if (!reply_reserve(connection, listing_bytes(model, &query) + STREAM_BLOCK_BYTES, &outcome))
        return outcome;
    return reply_stream(connection, request->method, listing_new(model, &request->viewer, &query));
}

const Subject *api_find(const Model *model, const Request *request, SubjectKind kind, const char *key,
                        Outcome *ret_outcome)
{
    const Subject *subject = model_find(model, kind, key);
    const char *name = subject_names[kind].singular;
    bool may_be_hidden = !request->viewer.all_processes && kind != SUBJECT_CGROUP;

    if (subject && viewer_sees(&request->viewer, subject))
        return subject;
    if (kind == SUBJECT_PROCESS && proc_pid_from_name(key) == 0)
        *ret_outcome = reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "\"%.80s\" is not a PID.", key);
    else if (may_be_hidden) /* the same words whether or not it exists */
        *ret_outcome = reply_error(request->connection, MHD_HTTP_NOT_FOUND, "You have no %s %.100s. %s", name,
                                   key, viewer_refuse_processes(&request->viewer).text);
    else
        *ret_outcome =
            reply_error(request->connection, MHD_HTTP_NOT_FOUND, "There is no %s %.200s.", name, key);
    return NULL;
}

const Subject *api_find_by_labels(const Model *model, const Request *request, SubjectKind kind,
                                  Outcome *ret_outcome)
{
    CLEANUP(buffer_done) Buffer key = { 0 };
    const char *name = subject_names[kind].singular;
    const char *needed[] = { subject_types[kind]->label_names[0], kind == SUBJECT_POOL ? "pool" : NULL };

    for (size_t i = 0; i < request->count; i++) {
        const char *label = request->parameters[i].name;
        if (streq(label, "subject") || subject_label_index(kind, label) >= 0)
            continue;
        *ret_outcome = reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                                   "The parameter \"%.80s\" is not a label of a %s.", label, name);
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(needed) && needed[i]; i++) {
        const char *value = request_parameter(request, needed[i]);
        if (!value) {
            *ret_outcome = reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                                       "A %s needs the parameter \"%s\".", name, needed[i]);
            return NULL;
        }
        buffer_printf(&key, "%s%s", i > 0 ? "/" : "", value);
    }
    return key.failed ? NULL : api_find(model, request, kind, buffer_text(&key), ret_outcome);
}

static Outcome reply_subject(const Model *model, const Request *request, const Subject *subject,
                             SubjectRenderer *render)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    json_open_object(&json, NULL);
    render_time(&json, model);
    if (subject->kind == SUBJECT_HOST || subject->kind == SUBJECT_CGROUP)
        render_withheld(&json, &request->viewer);
    render(&json, model, &request->viewer, subject);
    json_close_object(&json);
    return reply_json(request->connection, &body);
}

static void render_own_history(Json *json, const Model *model, UNUSED const Viewer *viewer,
                               const Subject *subject)
{
    render_history(json, model, subject);
}

static Outcome reply_history(const Model *model, const Request *request)
{
    const char *name = request_parameter(request, "subject");
    int kind = name ? subject_kind_from_name(name) : -1;
    Outcome outcome = MHD_NO;

    if (kind < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "The parameter \"subject\" must be process, group, cgroup, pool or host.");
    const Subject *subject = api_find_by_labels(model, request, kind, &outcome);
    return subject ? reply_subject(model, request, subject, render_own_history) : outcome;
}

static Outcome refuse_parameters(const Request *request)
{
    return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "This route takes no parameter \"%.80s\".",
                       request->parameters[0].name);
}

static Outcome reply_one(const Model *model, const Request *request, SubjectKind kind, const char *key)
{
    Outcome outcome = MHD_NO;

    if (request->count > 0)
        return refuse_parameters(request);
    const Subject *subject = api_find(model, request, kind, key, &outcome);
    return subject ? reply_subject(model, request, subject, render_subject_in_full) : outcome;
}

static Outcome reply_object(const Model *model, const Request *request,
                            void render(Json *, const Model *, const Viewer *))
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    if (request->count > 0)
        return refuse_parameters(request);
    json_open_object(&json, NULL);
    render_time(&json, model);
    render_withheld(&json, &request->viewer);
    render(&json, model, &request->viewer);
    json_close_object(&json);
    return reply_json(request->connection, &body);
}

static Outcome reply_profile_targets(const Model *model, const Request *request)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);

    if (request->count > 0)
        return refuse_parameters(request);
    if (!host || !host[0] || strlen(host) > MAX_HOST_BYTES)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "The targets are named after the Host header, which must have 1 to %d bytes.",
                           MAX_HOST_BYTES);
    render_profile_targets(&(Json){ .output = &body }, model, &request->viewer, host);
    return reply_json(request->connection, &body);
}

Outcome api_reply(const Model *model, Request *request)
{
    const char *path = request->path + strlen(API_PREFIX), *problem = request_read_parameters(request);

    if (problem)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", problem);
    if (streq(path, "history"))
        return reply_history(model, request);
    if (streq(path, "host"))
        return reply_one(model, request, SUBJECT_HOST, "");
    if (streq(path, "alerts"))
        return reply_object(model, request, render_alerts);
    if (streq(path, "daemon"))
        return reply_object(model, request, render_daemon);
    if (streq(path, "profile-targets"))
        return reply_profile_targets(model, request);
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        if (subject_names[kind].plural && streq(path, subject_names[kind].plural))
            return reply_listing(model, request, kind);

    const char *pid = skip_prefix(path, "processes/");
    if (pid && *pid && !strchr(pid, '/'))
        return reply_one(model, request, SUBJECT_PROCESS, pid);
    return reply_error(request->connection, MHD_HTTP_NOT_FOUND, "There is no route %.100s.", request->path);
}

int api_parse_agents(const Request *request, unsigned *ret, Error *error)
{
    const char *name = request_parameter(request, "agent");
    int kind = name ? agent_kind_from_name(name) : 0;

    if (kind < 0)
        return error_set(error, -EINVAL, "The agent \"%.80s\" is not one of %s.", name, agent_kind_choices());
    *ret = name ? 1U << runtime_infos[kind]->agent : ALL_AGENTS;
    return 0;
}

int api_parse_limit(const Request *request, size_t *limit, Error *error)
{
    const char *text = request_parameter(request, "limit");
    uint64_t count = *limit;

    if (text && parse_unsigned(text, UINT32_MAX, &count) < 0)
        return error_set(error, -EINVAL, "The limit \"%.80s\" is not a whole number from 0 to %u.", text,
                         UINT32_MAX);
    *limit = (size_t)count;
    return 0;
}

int api_parse_view(const Request *request, HeapView *view, Error *error)
{
    const char *name = request_parameter(request, "view");
    int found = name ? text_find(name, heap_view_names, VIEW_COUNT) : (int)*view;

    if (found < 0)
        return error_set(error, -EINVAL,
                         "The view \"%.80s\" is not live, growth, recent-garbage or frequent-garbage.", name);
    *view = (HeapView)found;
    return 0;
}

int api_parse_time(const Request *request, const char *name, double *seconds, Error *error)
{
    const char *text = request_parameter(request, name);
    double value = *seconds;

    if (text && (parse_decimal(text, &value) < 0 || value > MAX_UNIX_SECONDS))
        return error_set(error, -EINVAL, "The parameter \"%s\" must be in Unix seconds, not \"%.80s\".", name,
                         text);
    *seconds = value;
    return 0;
}
