/* memmon incidents: what was killed, and why. */

#include <errno.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/incident-story.h"
#include "cli/heap/options.h"
#include "cli/output/output.h"
#include "cli/output/plot.h"

enum {
    TABLE_STACKS = 5,
    MAX_ID_BYTES = 80,
};

typedef struct Question {
    const char *id;   /* NULL for the list */
    const char *kind; /* NULL for all */
    const View *view;
    const Format *format;
    const Writer *writer; /* NULL if only the stacks are wanted */
    int limit;            /* 0 if none was given */
} Question;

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
    { .key = "oom_error" },         { .key = "has_heap" },
};

static Columns columns_for(const Writer *writer)
{
    Columns columns = { 0 };

    columns_add_each(&columns, table_columns, ARRAY_SIZE(table_columns));
    if (!writer->abridged)
        columns_add_each(&columns, further_columns, ARRAY_SIZE(further_columns));
    return columns;
}

static int check_kind(const Question *question, Error *error)
{
    static const char *const kinds[] = { "oom-kill", "jvm-oom", "critical-alert" };

    if (question->kind && text_find(question->kind, kinds, ARRAY_SIZE(kinds)) < 0)
        return error_set(error, -EINVAL, "--kind takes oom-kill, jvm-oom or critical-alert, not \"%.80s\"",
                         question->kind);
    return 0;
}

static int check_one(const Question *question, Error *error)
{
    size_t length = strspn(question->id, "0123456789-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool prints_stacks =
        question->writer ? question->writer == &table_writer : question->format->write != NULL;

    if (length == 0 || length > MAX_ID_BYTES || question->id[length])
        return error_set(error, -EINVAL,
                         "\"%.80s\" is not the ID of an incident, which is like 20260131-140500-1",
                         question->id);
    if (question->kind)
        return error_set(error, -EINVAL, "--kind is for the list, and does not go with an ID");
    if (question->limit > 0 && !prints_stacks)
        return error_set(error, -EINVAL,
                         "with an ID, --limit counts stacks, and this output is always whole");
    return 0;
}

static int parse_question(const Invocation *invocation, Question *question, Error *error)
{
    const char *view = invocation_option(invocation, "view");

    question->id = invocation->operand_count > 0 ? invocation->operands[0] : NULL;
    question->kind = invocation_option(invocation, "kind");
    if (view && !question->id)
        return error_set(error, -EINVAL, "--view needs the ID of an incident");

    int r = heap_parse_view(view, &question->view, error);
    if (r >= 0)
        r = heap_parse_format(invocation_option(invocation, "output"), &question->format, error);
    if (r >= 0)
        r = invocation_count(invocation, "limit", &question->limit, error);
    if (r < 0)
        return r;
    bool stacks_only = view && question->format->write != heap_write_table;
    question->writer = stacks_only ? NULL : writer_from_name(question->format->name);
    return question->id ? check_one(question, error) : check_kind(question, error);
}

static int fetch(Client *client, const Buffer *route, cJSON **ret, Error *error)
{
    return route->failed ? error_set(error, -ENOMEM, "out of memory")
                         : client_get(client, route->data, ret, error);
}

static int write_list(Client *client, const Question *question, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;

    if (!question->writer)
        return error_set(error, -EINVAL, "--output %s needs the ID of an incident", question->format->name);
    buffer_printf(&route, "/api/v1/incidents?limit=%d", question->limit ?: INT32_MAX);
    route_add_parameter(&route, "kind", question->kind);
    int r = fetch(client, &route, &document, error);
    if (r < 0)
        return r;

    const cJSON *rows = member(document, "incidents");
    if (!cJSON_IsArray(rows))
        return error_set(error, -EBADMSG, "the reply has no list of incidents; is that memmond?");

    Columns columns = columns_for(question->writer);
    if (rows->child || question->writer != &table_writer)
        question->writer->write_list(output, &columns, document, rows);
    else if (question->kind)
        buffer_printf(output, "No incidents of kind %s are on record.\n", question->kind);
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

static int write_stacks(const Question *question, cJSON *heap, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer title = { 0 };
    cJSON *stacks = member(heap, "stacks");
    int limit = question->limit ?: question->writer ? TABLE_STACKS : INT32_MAX;
    int left_out = cJSON_GetArraySize(stacks) - limit;

    for (int i = 0; i < left_out; i++)
        cJSON_DeleteItemFromArray(stacks, limit);
    buffer_printf(&title, "%s at incident %s", question->view->title, question->id);
    int r = heap_write(output, heap, buffer_text(&title), question->view, question->format, error);
    if (question->writer && left_out > 0)
        buffer_printf(output, "\n%d more; see them with --limit %d.\n", left_out, limit + left_out);
    return r;
}

static int write_one(Client *client, const Question *question, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *incident = NULL;

    buffer_printf(&route, "/api/v1/incidents/%s", question->id);
    int r = fetch(client, &route, &incident, error);
    if (r < 0)
        return r;
    if (!member_text(incident, "kind"))
        return error_set(error, -EBADMSG, "the reply is not an incident; is that memmond?");

    if (question->writer && question->writer != &table_writer) {
        Columns columns = columns_for(question->writer);
        question->writer->write_one(output, &columns, incident);
        return 0;
    }
    if (question->writer) {
        incident_write_story(output, incident, plot_width_for(STDOUT_FILENO));
        buffer_append_text(output, "\n");
    }

    cJSON *heap = stored_view(incident, question->view);
    if (heap)
        return write_stacks(question, heap, output, error);
    if (!question->writer && cJSON_IsTrue(member(incident, "has_heap")) && client_withheld(client))
        return error_set(error, -EPERM, "%s", client_withheld(client));
    if (!question->writer)
        return error_set(error, -ENOENT,
                         "the incident %s has no heap profile; \"memmon incidents %s\" says why",
                         question->id, question->id);
    incident_write_agent_advice(output, incident);
    return 0;
}

static int write_pprof(Client *client, const Question *question, Buffer *output, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };

    int r = heap_check_pprof_output(error);
    if (r < 0)
        return r;
    buffer_printf(&route, "/incidents/%s/debug/pprof/heap?view=%s", question->id, question->view->name);
    return route.failed ? error_set(error, -ENOMEM, "out of memory")
                        : client_get_gzip(client, route.data, output, error);
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer output = { 0 };
    Question question = { .view = heap_views, .format = heap_formats };

    int r = parse_question(invocation, &question, error);
    if (r < 0)
        return r;
    if (!question.id)
        r = write_list(invocation->client, &question, &output, error);
    else if (question.format->write)
        r = write_one(invocation->client, &question, &output, error);
    else
        r = write_pprof(invocation->client, &question, &output, error);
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
        { "kind", "KIND", "list only these: oom-kill, jvm-oom or critical-alert" },
        { "limit", "N", "only the newest N; with an ID, the first N stacks (default: 5 in a table)" },
        { "view", "VIEW", "with an ID: live (the default), growth, recent-garbage or frequent-garbage" },
        { "output", "FORMAT", "table (the default), json or csv; with an ID also pprof, folded or svg" },
    },
    .run = run,
};
