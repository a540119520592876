/* CSV with a header of keys, and numbers as the daemon gave them. */

#include "base/text.h"
#include "cli/output/writer.h"

static void write_text(Buffer *output, const char *raw)
{
    char text[CELL_SIZE];

    text_make_printable(text, sizeof text, raw);

    /* A spreadsheet runs a cell that starts like a formula, quoted or not. Some split at semicolons. */
    bool formula = strspn(text + strspn(text, " "), "=+-@") > 0;
    bool quoted = strpbrk(text, "\",; ");

    buffer_append_text(output, quoted ? "\"" : "");
    buffer_append_text(output, formula ? "'" : "");
    for (const char *c = text; *c; c++) {
        buffer_append(output, c, 1);
        if (*c == '"')
            buffer_append(output, c, 1);
    }
    buffer_append_text(output, quoted ? "\"" : "");
}

static void write_header(Buffer *output, const Columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        buffer_printf(output, "%s%c", columns->items[i].key, i + 1 < columns->count ? ',' : '\n');
}

static void write_next(Buffer *output, const Columns *columns, const cJSON *row, bool first)
{
    if (first)
        write_header(output, columns);
    for (size_t i = 0; i < columns->count; i++) {
        const cJSON *value = column_value(&columns->items[i], row);

        if (value_is_number(value))
            append_exact_number(output, value->valuedouble);
        else if (cJSON_IsBool(value))
            buffer_append_text(output, cJSON_IsTrue(value) ? "true" : "false");
        else if (cJSON_IsString(value))
            write_text(output, value->valuestring);
        buffer_append_text(output, i + 1 < columns->count ? "," : "\n");
    }
}

static void write_one(Buffer *output, const Columns *columns, const cJSON *row)
{
    write_next(output, columns, row, true);
}

static void write_list(Buffer *output, const Columns *columns, UNUSED const cJSON *document,
                       const cJSON *rows)
{
    const cJSON *row;

    write_header(output, columns);
    cJSON_ArrayForEach (row, rows)
        write_next(output, columns, row, false);
}

const Writer csv_writer = {
    .name = "csv",
    .write_list = write_list,
    .write_one = write_one,
    .write_next = write_next,
};
