/* The columns that the command line prints for a subject: its labels and attributes, and then its figures
 * from the table of fields. */
#pragma once

#include <cJSON.h>
#include <stddef.h>

#include "fields/fields.h"

typedef enum ColumnType {
    COLUMN_TEXT,
    COLUMN_NUMBER,
    COLUMN_BYTES,
    COLUMN_BYTES_PER_SECOND,
    COLUMN_DURATION,
    COLUMN_DATE, /* Unix time */
    COLUMN_TIME, /* the same, shown without the day */
} ColumnType;

typedef struct Column {
    const char *key; /* in JSON, and in the header of CSV; "a.b" is b in the object a */
    const char *title;
    ColumnType type;
} Column;

enum {
    MAX_ATTRIBUTES = 32
};

typedef struct Columns {
    Column items[MAX_ATTRIBUTES + FIELD_COUNT];
    size_t count;
} Columns;

/* Each of these skips a column that is there already. The key must be a known one. */
void columns_add(Columns *columns, const char *key);
void columns_add_each(Columns *columns, const Column *items, size_t count);
void columns_add_field(Columns *columns, FieldId id);
void columns_add_brief(Columns *columns, SubjectKind kind); /* its name, and what fits on a line */
void columns_add_all(Columns *columns, SubjectKind kind);
void columns_add_pod_names(Columns *columns);
void columns_add_pod_names_if_known(Columns *columns, const cJSON *rows); /* for any of the rows */

/* NULL if the row has none. */
const cJSON *column_value(const Column *column, const cJSON *row);
