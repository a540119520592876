/* The formats behind --output. A writer turns replies of the API into text, and does no I/O. Whatever a
 * reply holds, that text has no control character but the newlines between rows. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "cli/output/columns.h"

typedef struct Writer {
    const char *name;
    bool abridged; /* for people, who want a few columns in a row and not all */

    /* `rows` is the array inside `document`. */
    void (*write_list)(Buffer *output, const Columns *columns, const cJSON *document, const cJSON *rows);
    void (*write_one)(Buffer *output, const Columns *columns, const cJSON *row);

    /* One row of a series whose later rows are not known yet. */
    void (*write_next)(Buffer *output, const Columns *columns, const cJSON *row, bool first);
} Writer;

extern const Writer table_writer, json_writer, csv_writer;

/* Returns NULL for an unknown name. */
const Writer *writer_from_name(const char *name);

/* For the writers. A cell of a table or of CSV is cut to this, which holds any path. */
enum {
    CELL_SIZE = 4096
};

/* Whether the value is a number, and finite. */
bool value_is_number(const cJSON *value);

/* Appends a finite number so that it reads back the same, which cJSON's own printing does not promise. */
void append_exact_number(Buffer *output, double value);

/* "2026-01-31 14:05:00", from Unix time; "-" if that is no plausible time. */
ShortText format_local_time(double seconds, bool with_date);

void append_printable(Buffer *output, const char *text);
