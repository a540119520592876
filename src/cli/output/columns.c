#include "cli/output/columns.h"

#include <assert.h>
#include <stdio.h>

#include "base/cjson.h"
#include "base/macros.h"

enum {
    CGROUP = 1 << SUBJECT_CGROUP,
    GROUP = 1 << SUBJECT_GROUP,
    PROCESS = 1 << SUBJECT_PROCESS,
    POOL = 1 << SUBJECT_POOL,
};

/* The keys of the API that are not fields. */
static const struct {
    Column column;
    unsigned subjects;
} attributes[] = {
    { { "time", "time", COLUMN_TIME }, 0 },
    { { "pid", "PID", COLUMN_NUMBER }, PROCESS | POOL },
    { { "comm", "command", COLUMN_TEXT }, PROCESS | POOL },
    { { "program", "program", COLUMN_TEXT }, 0 }, /* it comes last, so that older columns keep their places */
    { { "pool", "pool", COLUMN_TEXT }, POOL },
    { { "group", "group", COLUMN_TEXT }, PROCESS | GROUP | POOL },
    { { "cgroup", "cgroup", COLUMN_TEXT }, PROCESS | CGROUP },
    { { "kind", "kind", COLUMN_TEXT }, CGROUP },
    { { "unit", "unit", COLUMN_TEXT }, PROCESS | CGROUP | POOL },
    { { "container_id", "container", COLUMN_TEXT }, PROCESS | CGROUP | POOL },
    { { "pod_uid", "pod", COLUMN_TEXT }, PROCESS | CGROUP | POOL },
    { { "ppid", "parent PID", COLUMN_NUMBER }, PROCESS },
    { { "namespace_pid", "namespace PID", COLUMN_NUMBER }, PROCESS },
    { { "uid", "UID", COLUMN_NUMBER }, PROCESS },
    { { "user", "user", COLUMN_TEXT }, PROCESS },
    { { "start_time_seconds", "started", COLUMN_DATE }, PROCESS },
    { { "poll_interval_seconds", "poll interval", COLUMN_DURATION }, PROCESS },
    { { "agent", "agent", COLUMN_TEXT }, PROCESS },
    { { "pss_status", "PSS status", COLUMN_TEXT }, PROCESS },
    { { "limit_kind", "limited by", COLUMN_TEXT }, PROCESS | CGROUP | POOL },
    { { "limit_cgroup", "limiting cgroup", COLUMN_TEXT }, PROCESS | CGROUP | POOL },
};

/* These follow the fields. */
static const Column runtime_columns[] = {
    { "jvm_status", "JVM status", COLUMN_TEXT }, { "jvm_problem", "JVM problem", COLUMN_TEXT },
    { "runtime", "runtime", COLUMN_TEXT },       { "go_status", "Go status", COLUMN_TEXT },
    { "go_problem", "Go problem", COLUMN_TEXT },
};

static const Column name_columns[] = {
    { "pod_namespace", "namespace", COLUMN_TEXT },
    { "pod_name", "pod name", COLUMN_TEXT },
    { "container_name", "container name", COLUMN_TEXT },
};

static const Column oom_columns[] = {
    { "oom_errors_by_kind.heap", "heap OOM errors", COLUMN_NUMBER },
    { "oom_errors_by_kind.metaspace", "metaspace OOM errors", COLUMN_NUMBER },
    { "oom_errors_by_kind.other", "other OOM errors", COLUMN_NUMBER },
};

static_assert(ARRAY_SIZE(attributes) <= MAX_ATTRIBUTES, "raise MAX_ATTRIBUTES");

static void append(Columns *columns, Column column)
{
    for (size_t i = 0; i < columns->count; i++)
        if (streq(columns->items[i].key, column.key))
            return;
    assert(columns->count < ARRAY_SIZE(columns->items));
    columns->items[columns->count++] = column;
}

void columns_add_each(Columns *columns, const Column *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        append(columns, items[i]);
}

static ColumnType type_of(FieldUnit unit)
{
    switch (unit) {
    case UNIT_BYTES:
        return COLUMN_BYTES;
    case UNIT_BYTES_PER_SECOND:
        return COLUMN_BYTES_PER_SECOND;
    case UNIT_SECONDS:
        return COLUMN_DURATION;
    case UNIT_WORD:
        return COLUMN_TEXT;
    case UNIT_COUNT:
        break;
    }
    return COLUMN_NUMBER;
}

void columns_add_field(Columns *columns, FieldId id)
{
    append(columns, (Column){ fields[id].name, fields[id].title, type_of(fields[id].unit) });
}

void columns_add(Columns *columns, const char *key)
{
    size_t i = 0;

    while (i < ARRAY_SIZE(attributes) && !streq(attributes[i].column.key, key))
        i++;
    assert(i < ARRAY_SIZE(attributes));
    append(columns, attributes[i].column);
}

void columns_add_brief(Columns *columns, SubjectKind kind)
{
    static const FieldId brief[] = {
        FIELD_PROCESSES, FIELD_CONSUMPTION, FIELD_AVERAGE, FIELD_PADDED, FIELD_PEAK,
        FIELD_RESIDENT,  FIELD_HEADROOM,    FIELD_TREND,   FIELD_ALERT,
    };

    columns_add(columns, subject_names[kind].key);
    for (size_t i = 0; i < ARRAY_SIZE(brief); i++)
        if (field_applies(brief[i], kind))
            columns_add_field(columns, brief[i]);
}

void columns_add_all(Columns *columns, SubjectKind kind)
{
    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
        if (attributes[i].subjects & 1U << kind)
            append(columns, attributes[i].column);
    for (FieldId id = 0; id < FIELD_COUNT; id++)
        if (field_applies(id, kind))
            columns_add_field(columns, id);
    if (kind == SUBJECT_PROCESS)
        columns_add_each(columns, runtime_columns, ARRAY_SIZE(runtime_columns));
    if (kind == SUBJECT_POOL)
        columns_add_each(columns, oom_columns, ARRAY_SIZE(oom_columns));
    if (kind == SUBJECT_PROCESS || kind == SUBJECT_POOL)
        columns_add(columns, "program");
    if (field_applies(FIELD_GROWTH, kind))
        append(columns, (Column){ "doubling_seconds", "growth doubles in", COLUMN_DURATION });
    if (kind == SUBJECT_PROCESS || kind == SUBJECT_POOL || kind == SUBJECT_CGROUP)
        columns_add_pod_names(columns);
}

void columns_add_pod_names(Columns *columns)
{
    columns_add_each(columns, name_columns, ARRAY_SIZE(name_columns));
}

void columns_add_pod_names_if_known(Columns *columns, const cJSON *rows)
{
    const cJSON *row;

    cJSON_ArrayForEach (row, rows)
        if (member_text(row, "pod_name"))
            columns_add_pod_names(columns);
}

const cJSON *column_value(const Column *column, const cJSON *row)
{
    const char *dot = strchr(column->key, '.');
    char outer[32];

    if (!dot)
        return member(row, column->key);
    snprintf(outer, sizeof outer, "%.*s", (int)(dot - column->key), column->key);
    return member(member(row, outer), dot + 1);
}
