/* memmon list: processes, groups, cgroups or pools, largest first. */

#include <errno.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/moment.h"
#include "cli/output/output.h"
#include "cli/past/service.h"

static const struct {
    const char *option;
    const char *label;
    SubjectKind other_kind; /* that has the label, beside processes and their pools */
} filters[] = {
    { "group", "group", SUBJECT_GROUP },
    { "unit", "unit", SUBJECT_CGROUP },
    { "container", "container_id", SUBJECT_CGROUP },
    { "pod", "pod_uid", SUBJECT_CGROUP },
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

static void add_names(Columns *columns, SubjectKind kind)
{
    if (kind == SUBJECT_PROCESS || kind == SUBJECT_POOL) {
        columns_add(columns, "pid");
        if (kind == SUBJECT_PROCESS)
            columns_add(columns, "user");
        columns_add_each(columns, &(Column){ "program", "command", COLUMN_TEXT }, 1);
    }
}

static void choose_brief_columns(Columns *columns, SubjectKind kind, FieldId sort)
{
    add_names(columns, kind);
    columns_add_brief(columns, kind);
    columns_add_field(columns, sort);
}

static void choose_past_columns(Columns *columns, SubjectKind kind, bool is_abridged)
{
    static const Column of_lives[] = {
        { "peak_bytes", "peak", COLUMN_BYTES },
        { "start_time_seconds", "started", COLUMN_DATE },
        { "end_time_seconds", "ended", COLUMN_DATE },
        { "ending", "ending", COLUMN_TEXT },
    };
    static const char *const labels[] = { "comm", "group", "unit", "container_id", "pod_uid", "cgroup" };

    add_names(columns, kind);
    columns_add(columns, subject_names[kind].key);
    columns_add_field(columns, FIELD_CONSUMPTION);
    columns_add_each(columns, &(Column){ .key = "low_bytes" }, !is_abridged);
    columns_add_each(columns, of_lives, kind == SUBJECT_PROCESS ? ARRAY_SIZE(of_lives) : 0);
    for (size_t i = kind == SUBJECT_CGROUP ? 2 : 0;
         !is_abridged && kind != SUBJECT_GROUP && i < ARRAY_SIZE(labels); i++)
        columns_add(columns, labels[i]);
}

static int fetch(const Invocation *invocation, SubjectKind kind, FieldId sort, cJSON **ret,
                 const cJSON **ret_rows, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };
    double at = NAN;
    int limit;

    int r = invocation_count(invocation, "limit", &limit, error);
    if (r < 0 || (r = invocation_moment(invocation, "at", &at, error)) < 0)
        return r;

    buffer_printf(&route, "/api/v1/%s?sort=%s", subject_names[kind].plural, fields[sort].name);
    if (limit > 0)
        buffer_printf(&route, "&limit=%d", limit);
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        const char *option = filters[i].option, *value = NULL;

        if ((r = invocation_label(invocation, option, &value, error)) < 0)
            return r;
        if (value && kind != SUBJECT_PROCESS && kind != SUBJECT_POOL && kind != filters[i].other_kind)
            return error_set(error, -EINVAL, "--%s does not apply to %s", option, subject_names[kind].plural);
        route_add_parameter(&route, filters[i].label, value);
    }
    route_add_moment(&route, "at", at);
    return past_fetch(invocation->client, &route, subject_names[kind].plural, ret, ret_rows, error);
}

static int run(const Invocation *invocation, Error *error)
{
    bool groups = invocation_option(invocation, "groups"), cgroups = invocation_option(invocation, "cgroups");
    bool pools = invocation_option(invocation, "pools");
    SubjectKind kind = groups    ? SUBJECT_GROUP
                       : cgroups ? SUBJECT_CGROUP
                       : pools   ? SUBJECT_POOL
                                 : SUBJECT_PROCESS;
    CLEANUP(cJSON_Deletep) cJSON *document = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    FieldId sort = FIELD_CONSUMPTION;
    const cJSON *rows = NULL;
    Columns columns = { 0 };

    if (groups + cgroups + pools > 1)
        return error_set(error, -EINVAL, "give only one of --groups, --cgroups and --pools");
    int r = parse_sort(invocation_option(invocation, "sort"), kind, &sort, error);
    if (r >= 0)
        r = fetch(invocation, kind, sort, &document, &rows, error);
    if (r < 0)
        return r;

    if (invocation_option(invocation, "at"))
        choose_past_columns(&columns, kind, invocation->writer->abridged);
    else if (invocation->writer->abridged)
        choose_brief_columns(&columns, kind, sort);
    else
        columns_add_all(&columns, kind);
    columns_add_pod_names_if_known(&columns, rows);
    invocation->writer->write_list(&text, &columns, document, rows);
    return output_flush(&text, error);
}

const Command list_command = {
    .name = "list",
    .summary = "List processes, groups, cgroups or pools, largest first",
    .example = "memmon list --sort peak_bytes --limit 10",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        { "groups", NULL, "list groups in place of processes" },
        { "cgroups", NULL, "list cgroups in place of processes" },
        { "pools", NULL, "list the pools of JVMs and agents in place of processes" },
        { "group", "NAME", "only this group" },
        { "unit", "UNIT", "only this systemd unit, such as nginx.service" },
        { "container", "NAME|ID", "only this container; the start of its ID will do" },
        { "pod", "NAME|UID", "only this Kubernetes pod, such as shop/web-0" },
        { "sort", "FIELD", "order by this field (default: consumption_bytes)" },
        { "limit", "N", "only the first N" },
        { "at", "TIME", "as it was then, such as 03:12, with those that have exited" },
    },
    .run = run,
};
