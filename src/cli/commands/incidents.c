/* memmon incidents: what was killed, and why. */

#include <errno.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/incident-report.h"
#include "cli/heap/options.h"
#include "cli/output/output.h"
#include "cli/output/plot.h"

enum {
    TABLE_STACKS = 5,
    MAX_ID_BYTES = 80,
};

typedef struct Query {
    const char *id;       /* NULL for the list */
    const char *kind;     /* NULL for all */
    const char *evidence; /* NULL for the latest */
    const View *view;
    bool names_view;
    bool all_frames;
    const Format *format;
    const Writer *writer; /* NULL if only the stacks are wanted */
    int limit;            /* 0 if none was given */
} Query;

static const Column table_columns[] = {
    { "time", "time", COLUMN_DATE },     { "kind", "kind", COLUMN_TEXT },
    { "comm", "process", COLUMN_TEXT },  { "pid", "PID", COLUMN_NUMBER },
    { "victim", "victim", COLUMN_TEXT }, { "limit_bytes", "limit", COLUMN_BYTES },
    { "count", "count", COLUMN_NUMBER }, { "id", "ID", COLUMN_TEXT },
};

static const Column further_columns[] = {
    { .key = "first_time" },        { .key = "group" },      { .key = "unit" },
    { .key = "container_id" },      { .key = "pod_uid" },    { .key = "cgroup" },
    { .key = "consumption_bytes" }, { .key = "limit_kind" }, { .key = "limit_cgroup" },
    { .key = "oom_error" },         { .key = "has_heap" },   { .key = "killer" },
    { .key = "program" },           { .key = "pool" },       { .key = "used_bytes" },
    { .key = "stall_ratio" },       { .key = "has_first" },
};

static Columns columns_for(const Writer *writer)
{
    Columns columns = { 0 };

    columns_add_each(&columns, table_columns, ARRAY_SIZE(table_columns));
    for (size_t i = 0; i < columns.count && writer->abridged; i++)
        if (streq(columns.items[i].key, "comm"))
            columns.items[i].key = "program";
    if (writer->abridged)
        columns_add_each(&columns, &(Column){ "killer", "killer", COLUMN_TEXT }, 1);
    else
        columns_add_each(&columns, further_columns, ARRAY_SIZE(further_columns));
    if (!writer->abridged)
        columns_add_pod_names(&columns);
    return columns;
}

static int check_kind(const Query *query, Error *error)
{
    static const char *const kinds[] = { "oom-kill", "oom-exit", "jvm-oom", "critical-alert", "stall" };

    if (query->kind && text_find(query->kind, kinds, ARRAY_SIZE(kinds)) < 0)
        return error_set(error, -EINVAL,
                         "--kind takes oom-kill, oom-exit, jvm-oom, critical-alert or stall, not \"%.80s\"",
                         query->kind);
    return 0;
}

static int check_one(const Query *query, Error *error)
{
    size_t length = strspn(query->id, "0123456789-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool prints_stacks = query->writer ? query->writer == &table_writer : query->format->write != NULL;

    if (length == 0 || length > MAX_ID_BYTES || query->id[length])
        return error_set(error, -EINVAL,
                         "\"%.80s\" is not the ID of an incident, which is like 20260131-140500-1",
                         query->id);
    if (query->kind)
        return error_set(error, -EINVAL, "--kind is for the list, and does not go with an ID");
    if (query->limit > 0 && !prints_stacks)
        return error_set(error, -EINVAL,
                         "with an ID, --limit counts stacks, and this output is always whole");
    return 0;
}

static int parse_query(const Invocation *invocation, Query *query, Error *error)
{
    const char *view = invocation_option(invocation, "view");

    query->id = invocation->operand_count > 0 ? invocation->operands[0] : NULL;
    query->kind = invocation_option(invocation, "kind");
    query->evidence = invocation_option(invocation, "evidence");
    if (query->evidence && !query->id)
        return error_set(error, -EINVAL, "--evidence needs the ID of an incident");
    if (query->evidence && !streq(query->evidence, "first") && !streq(query->evidence, "latest"))
        return error_set(error, -EINVAL, "--evidence takes first or latest, not \"%.80s\"", query->evidence);
    if (view && !query->id)
        return error_set(error, -EINVAL, "--view needs the ID of an incident");

    int r = heap_parse_view(view, &query->view, error);
    if (r >= 0)
        r = heap_parse_format(invocation_option(invocation, "output"), &query->format, error);
    if (r >= 0)
        r = invocation_count(invocation, "limit", &query->limit, error);
    if (r < 0)
        return r;
    query->all_frames = invocation_option(invocation, "all-frames");
    bool stacks_only = view && query->format->write != heap_write_table;
    query->writer = stacks_only ? NULL : writer_from_name(query->format->name);
    return query->id ? check_one(query, error) : check_kind(query, error);
}

static int fetch(Client *client, const Buffer *route, cJSON **ret, Error *error)
{
    return route->failed ? error_set(error, -ENOMEM, "out of memory")
                         : client_get(client, route->data, ret, error);
}

static int write_list(Client *client, const Query *query, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;

    if (!query->writer)
        return error_set(error, -EINVAL, "--output %s needs the ID of an incident", query->format->name);
    buffer_printf(&route, "/api/v1/incidents?limit=%d", query->limit ?: INT32_MAX);
    route_add_parameter(&route, "kind", query->kind);
    int r = fetch(client, &route, &document, error);
    if (r < 0)
        return r;

    const cJSON *rows = member(document, "incidents");
    if (!cJSON_IsArray(rows))
        return error_set(error, -EBADMSG, "the reply has no list of incidents; is that memmond?");

    Columns columns = columns_for(query->writer);
    columns_add_pod_names_if_known(&columns, rows);
    if (rows->child || query->writer != &table_writer)
        query->writer->write_list(output, &columns, document, rows);
    else if (query->kind)
        buffer_printf(output, "No incidents of kind %s are on record.\n", query->kind);
    else
        buffer_append_text(output,
                           "No incidents are on record: no OOM kill, OutOfMemoryError or critical alert.\n");
    return 0;
}

static cJSON *stored_view(const cJSON *incident, const View *view)
{
    const cJSON *heap =
        view == heap_views ? member(incident, "heap") : member(member(incident, "heap_views"), view->name);

    return cJSON_IsObject(heap) ? (cJSON *)heap : NULL;
}

static int write_stacks(const Query *query, cJSON *heap, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer title = { 0 };
    cJSON *stacks = member(heap, "stacks");
    int limit = query->limit ?: query->writer ? TABLE_STACKS : INT32_MAX;
    int left_out = cJSON_GetArraySize(stacks) - limit;

    for (int i = 0; i < left_out; i++)
        cJSON_DeleteItemFromArray(stacks, limit);
    buffer_printf(&title, "%s at incident %s", query->view->title, query->id);
    int r =
        heap_write(output, heap, buffer_text(&title), query->view, query->format, query->all_frames, error);
    if (query->writer && left_out > 0)
        buffer_printf(output, "\n%d more; see them with --limit %d.\n", left_out, limit + left_out);
    return r;
}

static int write_one(Client *client, const Query *query, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *incident = NULL;

    buffer_printf(&route, "/api/v1/incidents/%s%s%s", query->id, query->evidence ? "?evidence=" : "",
                  query->evidence ?: "");
    int r = fetch(client, &route, &incident, error);
    if (r < 0)
        return r;
    if (!member_text(incident, "kind"))
        return error_set(error, -EBADMSG, "the reply is not an incident; is that memmond?");

    if (query->writer && query->writer != &table_writer) {
        Columns columns = columns_for(query->writer);
        query->writer->write_one(output, &columns, incident);
        return 0;
    }
    if (query->writer) {
        incident_write_report(output, incident, plot_width_for(STDOUT_FILENO));
        buffer_append_text(output, "\n");
        if (!query->names_view && incident_write_next_step(output, incident))
            return 0;
    }

    cJSON *heap = stored_view(incident, query->view);
    if (heap)
        return write_stacks(query, heap, output, error);
    if (!query->writer && cJSON_IsTrue(member(incident, "has_heap")) && client_withheld(client))
        return error_set(error, -EPERM, "%s", client_withheld(client));
    if (!query->writer)
        return error_set(error, -ENOENT,
                         "the incident %s has no heap profile; \"memmon incidents %s\" says why", query->id,
                         query->id);
    incident_write_agent_advice(output, incident);
    return 0;
}

static int write_pprof(Client *client, const Query *query, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };

    int r = heap_check_pprof_output(error);
    if (r < 0)
        return r;
    buffer_printf(&route, "/incidents/%s/debug/pprof/heap?view=%s", query->id, query->view->name);
    route_add_parameter(&route, "evidence", query->evidence);
    return route.failed ? error_set(error, -ENOMEM, "out of memory")
                        : client_get_gzip(client, route.data, output, error);
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer output = { 0 };
    Query query = { .view = heap_views,
                    .names_view = invocation_option(invocation, "view"),
                    .format = heap_formats };

    int r = parse_query(invocation, &query, error);
    if (r < 0)
        return r;
    if (!query.id)
        r = write_list(invocation->client, &query, &output, error);
    else if (query.format->write)
        r = write_one(invocation->client, &query, &output, error);
    else
        r = write_pprof(invocation->client, &query, &output, error);
    return r < 0 ? r : output_flush(&output, error);
}

const Command incidents_command = {
    .name = "incidents",
    .operands = "[ID]",
    .max_operands = 1,
    .summary = "Show what was killed for lack of memory, and why",
    .example = "memmon incidents --kind oom-kill",
    .asks_daemon = true,
    .options = {
        { "kind", "KIND", "list only these: oom-kill, oom-exit, jvm-oom, critical-alert or stall" },
        { "evidence", "WHICH", "with an ID that stands for several events: latest (the default) or first" },
        { "limit", "N", "only the newest N; with an ID, the first N stacks (default: 5 in a table)" },
        { "view", "VIEW", "with an ID: live (the default), growth, recent-garbage or frequent-garbage" },
        ALL_FRAMES_OPTION,
        { "output", "FORMAT", "table (the default), json or csv; with an ID also pprof, folded or svg" },
    },
    .run = run,
};
