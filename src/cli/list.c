/* memmon list: processes or groups, largest first. */

#include <errno.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

/* Far more than any group's name, and far less than the daemon allows a request. */
enum {
    MAX_FILTER_BYTES = 1024
};

static bool could_mean(const char *text, const char *name)
{
    return skip_prefix(name, text) || text_resembles(text, name);
}

static int parse_sort(const char *name, SubjectKind kind, FieldId *ret, Error *error)
{
    int found = name ? field_from_name(name) : FIELD_CONSUMPTION;

    if (found >= 0 && field_applies(found, kind)) {
        *ret = found;
        return 0;
    }
    for (FieldId id = 0; found < 0 && id < FIELD_COUNT; id++)
        if (field_applies(id, kind) && could_mean(name, fields[id].name))
            return error_set(error, -EINVAL, "unknown field \"%.80s\" (did you mean \"%s\"?)", name,
                             fields[id].name);
    return error_set(error, -EINVAL, "%s have no field \"%.80s\"; memmond-metrics(7) lists the fields",
                     subject_names[kind].plural, name);
}

static void choose_brief_columns(Columns *columns, SubjectKind kind, FieldId sort)
{
    static const FieldId brief[] = {
        FIELD_PROCESSES, FIELD_CONSUMPTION, FIELD_AVERAGE, FIELD_PADDED, FIELD_PEAK, FIELD_RESIDENT,
    };

    columns_add(columns, subject_names[kind].key);
    if (kind == SUBJECT_PROCESS) {
        columns_add(columns, "user");
        columns_add(columns, "comm");
    }
    for (size_t i = 0; i < ARRAY_SIZE(brief); i++)
        if (field_applies(brief[i], kind))
            columns_add_field(columns, brief[i]);
    columns_add_field(columns, sort);
}

static int fetch(const Invocation *invocation, SubjectKind kind, FieldId sort, cJSON **ret, Error *error)
{
    const char *group = invocation_option(invocation, "group");
    CLEANUP(buffer_done) Buffer route = { 0 };
    int limit;

    int r = invocation_count(invocation, "limit", &limit, error);
    if (r < 0)
        return r;
    if (group && strlen(group) > MAX_FILTER_BYTES)
        return error_set(error, -EINVAL, "the value of --group is longer than %d bytes", MAX_FILTER_BYTES);

    buffer_printf(&route, "/api/v1/%s?sort=%s", subject_names[kind].plural, fields[sort].name);
    if (limit > 0)
        buffer_printf(&route, "&limit=%d", limit);
    route_add_parameter(&route, "group", group);
    if (route.failed)
        return error_set(error, -ENOMEM, "out of memory");
    return client_get(invocation->client, route.data, ret, error);
}

static int run(const Invocation *invocation, Error *error)
{
    SubjectKind kind = invocation_option(invocation, "groups") ? SUBJECT_GROUP : SUBJECT_PROCESS;
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    FieldId sort = FIELD_CONSUMPTION;
    Columns columns = { 0 };

    int r = parse_sort(invocation_option(invocation, "sort"), kind, &sort, error);
    if (r >= 0)
        r = fetch(invocation, kind, sort, &document, error);
    if (r < 0)
        return r;
    const cJSON *rows = cJSON_GetObjectItemCaseSensitive(document, subject_names[kind].plural);
    if (!cJSON_IsArray(rows))
        return error_set(error, -EBADMSG, "the reply has no list of %s; is that memmond?",
                         subject_names[kind].plural);

    if (invocation->writer->abridged)
        choose_brief_columns(&columns, kind, sort);
    else
        columns_add_all(&columns, kind);
    invocation->writer->write_list(&text, &columns, document, rows);
    return output_flush(&text, error);
}

const Command list_command = {
    .name = "list",
    .summary = "List processes or groups, largest first",
    .example = "memmon list --sort peak_bytes --limit 10",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        { "groups", NULL, "list groups in place of processes" },
        { "group", "NAME", "only this group" },
        { "sort", "FIELD", "order by this field (default: consumption_bytes)" },
        { "limit", "N", "only the first N" },
    },
    .run = run,
};
