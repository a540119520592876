/* Aligned columns for people, with sizes and times in rounded units. */

#include <ctype.h>
#include <stdio.h>
#include <wchar.h>

#include "base/cjson.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/output/writer.h"

#define UNKNOWN "-"
#define GAP 2
#define MAX_UNCERTAIN_SHARE 0.05

typedef struct Cell {
    char text[CELL_SIZE];
} Cell;

typedef struct Widths {
    int of[ARRAY_SIZE(((Columns *)NULL)->items)];
} Widths;

/* In terminal cells. It needs a UTF-8 locale, without which every character counts as one. */
static int display_width(const char *text)
{
    uint32_t code_point;
    int total = 0;

    for (size_t length; *text && (length = utf8_decode(text, &code_point)) > 0; text += length) {
        int width = wcwidth((wchar_t)code_point);
        total += width < 0 ? 1 : width;
    }
    return total;
}

static void format_number(Cell *cell, ColumnType type, double value)
{
    if (type == COLUMN_BYTES || type == COLUMN_BYTES_PER_SECOND)
        snprintf(cell->text, CELL_SIZE, "%s%s", format_size(value).text, type == COLUMN_BYTES ? "" : "/s");
    else if (type == COLUMN_DURATION)
        snprintf(cell->text, CELL_SIZE, "%s", format_duration(value).text);
    else if (type == COLUMN_DATE || type == COLUMN_TIME)
        snprintf(cell->text, CELL_SIZE, "%s", format_local_time(value, type == COLUMN_DATE).text);
    else
        snprintf(cell->text, CELL_SIZE, "%.0f", value);
}

static bool is_upper_bound(const Column *column, const cJSON *row)
{
    return streq(column->key, fields[FIELD_CONSUMPTION].name) &&
           member_number(row, fields[FIELD_UNCERTAIN].name) >
               MAX_UNCERTAIN_SHARE * member_number(row, column->key);
}

/* A NULL row stands for the heading. */
static void format_cell(Cell *cell, const Column *column, const cJSON *row)
{
    const cJSON *value = column_value(column, row);

    if (!row) {
        snprintf(cell->text, CELL_SIZE, "%s", column->title);
        for (char *c = cell->text; *c; c++)
            *c = (char)(*c == ' ' ? '-' : toupper((unsigned char)*c));
    } else if (value_is_number(value)) {
        format_number(cell, column->type, value->valuedouble);
        if (is_upper_bound(column, row))
            snprintf(cell->text, CELL_SIZE, "<= %s", format_size(value->valuedouble).text);
    } else if (cJSON_IsBool(value)) {
        snprintf(cell->text, CELL_SIZE, "%s", cJSON_IsTrue(value) ? "on" : "off");
    } else {
        text_make_printable(cell->text, CELL_SIZE, cJSON_GetStringValue(value) ?: UNKNOWN);
    }
}

static void widen_to_fit(Widths *widths, const Columns *columns, const cJSON *row)
{
    for (size_t i = 0; i < columns->count; i++) {
        Cell cell;
        format_cell(&cell, &columns->items[i], row);
        int width = display_width(cell.text);
        widths->of[i] = MAX(widths->of[i], width);
    }
}

/* Padding is written only before a cell, so that no line ends in blanks. */
static void write_row(Buffer *output, const Columns *columns, const Widths *widths, const cJSON *row)
{
    int owed = 0;

    for (size_t i = 0; i < columns->count; i++) {
        bool left_aligned = columns->items[i].type == COLUMN_TEXT;
        Cell cell;

        format_cell(&cell, &columns->items[i], row);
        int spare = widths->of[i] - display_width(cell.text);
        spare = MAX(spare, 0);
        buffer_printf(output, "%*s%s", owed + (left_aligned ? 0 : spare), "", cell.text);
        owed = GAP + (left_aligned ? spare : 0);
    }
    buffer_append_text(output, "\n");
}

static void write_list(Buffer *output, const Columns *columns, UNUSED const cJSON *document,
                       const cJSON *rows)
{
    Widths widths = { 0 };
    const cJSON *row;

    widen_to_fit(&widths, columns, NULL);
    cJSON_ArrayForEach (row, rows)
        widen_to_fit(&widths, columns, row);
    write_row(output, columns, &widths, NULL);
    cJSON_ArrayForEach (row, rows)
        write_row(output, columns, &widths, row);
}

static void write_one(Buffer *output, const Columns *columns, const cJSON *row)
{
    int title_width = 0;

    for (size_t i = 0; i < columns->count; i++)
        title_width = MAX(title_width, (int)strlen(columns->items[i].title));
    for (size_t i = 0; i < columns->count; i++) {
        Cell cell;
        format_cell(&cell, &columns->items[i], row);
        buffer_printf(output, "%-*s%s\n", title_width + GAP, columns->items[i].title, cell.text);
    }
}

/* Later rows cannot be measured, so each column leaves room for the widest value of its type. */
static void write_next(Buffer *output, const Columns *columns, const cJSON *row, bool first)
{
    static const char *const widest[] = {
        [COLUMN_TEXT] = "fifteen letters", [COLUMN_NUMBER] = "4194304",
        [COLUMN_BYTES] = "1023.9 MiB",     [COLUMN_BYTES_PER_SECOND] = "1023.9 MiB/s",
        [COLUMN_DURATION] = "59m 59s",     [COLUMN_DATE] = "2000-01-01 00:00:00",
        [COLUMN_TIME] = "00:00:00",
    };
    Widths widths = { 0 };

    for (size_t i = 0; i < columns->count; i++)
        widths.of[i] = (int)strlen(widest[columns->items[i].type]);
    widen_to_fit(&widths, columns, NULL);
    if (first)
        write_row(output, columns, &widths, NULL);
    write_row(output, columns, &widths, row);
}

const Writer table_writer = {
    .name = "table",
    .abridged = true,
    .write_list = write_list,
    .write_one = write_one,
    .write_next = write_next,
};
