/* Rows of samples below any titles and a header. A column holds one series, or one for each label:
 *
 *     "Time","web","db"                        Series;Time;Value
 *     2026-01-31 14:05:00,1.50 GiB,200 MiB     web;2026-01-31T14:05:00Z;1610612736
 */

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/hashmap.h"
#include "cli/replay/header.h"
#include "cli/replay/heading.h"
#include "cli/replay/read.h"

#define TOTAL_WORDS \
    "total totals subtotal grand sum average avg mean median min minimum max maximum peak summe gesamt"

enum {
    MAX_PREAMBLE_ROWS = 100
};

/* The series of one label, which are side by side in the recording. */
typedef struct Group {
    size_t first;
    unsigned rows;
    char label[];
} Group;

typedef struct Table {
    Recording *recording;
    bool any_label;
    Rows rows;
    Header header;
    Hashmap groups;
    Buffer label;
    unsigned preamble_rows, samples;
    bool in_other_table; /* of a report */
    bool header_is_grafanas;
    char stamp[64]; /* the last time that had a line to itself */
    double first_seconds;

    /* A row that may be a damaged first sample. A header below it shows that it was not. */
    unsigned suspect_line;
    char suspect[64];
} Table;

static void table_done(Table *table)
{
    Group *group;

    HASHMAP_FOREACH (group, &table->groups)
        free(group);
    hashmap_done(&table->groups);
    buffer_done(&table->label);
    header_done(&table->header);
    rows_done(&table->rows);
}

static int reject_timeless(Error *error)
{
    return error_set(error, -EBADMSG,
                     "the rows have no times; say how far apart they are, as in --interval 5s");
}

/* A spreadsheet's errors, such as #REF!, are none. */
static bool is_remark(const Rows *row)
{
    const char *cell = row->cells[0];

    return *cell == '#' && !word_is_in(cell, strlen(cell), "#REF! #VALUE! #DIV/0! #NUM! #NAME? #N/A");
}

/* The line of date(1) in a shell's loop, or the first line of top or atop. */
static bool read_stamp(Table *table)
{
    char line[128], stamp[sizeof table->stamp] = "", day[16], clock[16];

    snprintf(line, sizeof line, "%.*s", (int)strcspn(table->rows.text, "\r\n"), table->rows.text);
    if (sscanf(line, "ATOP - %*s %15s %15s", day, clock) == 2)
        snprintf(stamp, sizeof stamp, "%s %s", day, clock);
    else if (sscanf(line, "top - %15s", stamp) != 1 &&
             (table->rows.delimiter == ' ' || !isdigit((unsigned char)*line)))
        sscanf(line + strspn(line, "-=# "), "%63[^=#]", stamp);
    for (size_t end = strlen(stamp); end > 0 && strchr("- ", stamp[end - 1]);)
        stamp[--end] = '\0';
    return (strchr(stamp, ':') || table->rows.count == 1) && date_style(stamp) &&
           memcpy(table->stamp, stamp, sizeof stamp);
}

static double unit_of_column(Table *table, const char *heading, const char *label)
{
    const Tool *tool = table->header.tool;
    /* Where the heading is only "Value", the label names the metric. */
    const char *name = word_is_in(heading, strlen(heading), "value _value") ? label : heading;
    Notation *notation =
        table->recording->options->bytes_per_unit ? &(Notation){ 0 } : &table->recording->notation;

    if (tool && tool->bytes_per_unit != 0)
        return heading_bytes(name, &(Notation){ 0 }) == UNIT_NO_SIZE ? UNIT_NO_SIZE : tool->bytes_per_unit;
    if (table->header.count > 2 && heading_names_time(heading))
        return UNIT_NO_SIZE;

    double unit = heading_bytes(name, notation);
    for (int i = 0; unit == 0 && i < table->header.count; i++)
        if (strcasecmp(table->header.headings[i], "unit") == 0)
            unit = heading_bytes(rows_cell(&table->rows, i), notation);
    return unit;
}

static int add_group(Table *table, const char *label, Group **ret, Error *error)
{
    const Header *header = &table->header;
    Group *group = calloc(1, sizeof *group + strlen(label) + 1);
    int r = 0;

    if (!group || hashmap_put_name(&table->groups, memcpy(group->label, label, strlen(label)), group) < 0) {
        free(group);
        return error_set(error, -ENOMEM, "out of memory");
    }
    group->first = table->recording->count;
    for (int i = 0; r >= 0 && i < header->count; i++) {
        const char *heading = *label && header->size_count <= 1 ? "" : header->headings[i];
        char name[1024];

        if (header->roles[i] != ROLE_SIZE)
            continue;
        snprintf(name, sizeof name, "%s%s%s", label, *label && *heading ? " " : "", heading);
        r = recording_add_series(table->recording, name, unit_of_column(table, header->headings[i], label),
                                 error);
    }
    *ret = group;
    return r;
}

/* A small number is a time only in a unit that something names. */
static int check_time_unit(Table *table, const char *cell, double seconds, Error *error)
{
    const char *heading = table->header.headings[table->header.time_column];
    const Tool *tool = table->header.tool;
    double step = fabs(seconds - table->first_seconds);

    table->first_seconds = seconds;
    if (seconds >= FIRST_UNIX_SECONDS || strpbrk(cell, "smhd") ||
        table->recording->options->notation.seconds_per_unit > 0 || heading_seconds(heading) > 0 ||
        (tool && tool->bytes_per_unit > 0))
        return 0;
    if (heading_seconds(heading) < 0 ||
        !(heading_names_time(heading) || skip_prefix(heading, "column ") || !*heading))
        return error_set(error, -EBADMSG,
                         "cannot tell the unit of " QUOTED
                         "; add --time-unit, as in --time-unit min, or --time-column or --interval",
                         heading);
    /* A spreadsheet that loses a date's format writes days since 1900: 46053.5868 is in January 2026. */
    if (seconds > 40000 && seconds < 60000 && (step == 1 || step < 0.5))
        return error_set(error, -EBADMSG,
                         QUOTED " may be a spreadsheet's date; add --time-unit d or --time-unit s", cell);
    table->recording->assumed_seconds = true;
    return 0;
}

static int read_time(Table *table, const Group *group, SeriesPoint *point, Error *error)
{
    const Header *header = &table->header;
    const char *cell = header->time_column >= 0 ? rows_cell(&table->rows, header->time_column) : table->stamp;
    double interval = table->recording->options->interval_seconds;
    char joined[128];

    if (interval > 0) {
        point->seconds = group->rows * interval;
        return 0;
    }
    if (header->time_column < 0 && !*cell)
        return reject_timeless(error);
    if (header->clock_column >= 0) {
        snprintf(joined, sizeof joined, "%s %s", cell, rows_cell(&table->rows, header->clock_column));
        cell = joined;
    }
    int r = cell_parse_time(cell, &table->recording->notation, &point->seconds, error);
    if (r < 0)
        return r;
    point->style = (TimeStyle)r;
    return point->style == TIME_NUMBER && table->samples < 2 && header->time_column >= 0
               ? check_time_unit(table, cell, point->seconds, error)
               : 0;
}

static int read_sample(Table *table, Error *error)
{
    const Header *header = &table->header;
    SeriesPoint point = { .line = table->rows.lines };
    int r = 0;

    buffer_clear(&table->label);
    for (int i = 0; i < header->count; i++)
        if (header->roles[i] == ROLE_LABEL && *rows_cell(&table->rows, i))
            buffer_printf(&table->label, "%s%.500s", table->label.length > 0 ? " " : "",
                          table->rows.cells[i]);
    Group *group = hashmap_get_name(&table->groups, buffer_text(&table->label));
    if (!group)
        r = add_group(table, buffer_text(&table->label), &group, error);
    if (r < 0 || !group || (r = read_time(table, group, &point, error)) < 0)
        return r;

    size_t index = group->first;
    for (int i = 0; r >= 0 && i < header->count; i++)
        if (header->roles[i] == ROLE_SIZE)
            r = series_add(table->recording, &table->recording->series[index++], point,
                           rows_cell(&table->rows, i), error);
    group->rows++;
    table->samples++;
    return r;
}

static int read_first_sample(Table *table, Error *error)
{
    Header *header = &table->header;
    Notation *notation = &table->recording->notation;

    if (table->suspect_line > 0) {
        table->recording->line = table->suspect_line;
        return error_set(error, -EBADMSG, QUOTED " is not a time" TIME_CURE, table->suspect);
    }
    int r = header_assign_roles(header, &table->rows, table->any_label, table->recording, error);
    if (r < 0)
        return r;
    table->rows.fixed_delimiter = table->rows.delimiter;
    notation->point_may_group = table->rows.delimiter == ';' && !header->tool;
    if (header->tool && notation->date_orders == 0)
        notation->date_orders = header->tool->date_order;
    if (header->time_column >= 0 && notation->seconds_per_unit == 0)
        notation->seconds_per_unit = fmax(heading_seconds(header->headings[header->time_column]), 0);
    notation->si |= header->tool ? header->tool->si : table->header_is_grafanas;
    return read_sample(table, error);
}

/* A row of a report is a sample if it fills the columns, unless it is a total or belongs to another table. */
static int read_report_row(Table *table, Error *error)
{
    const Header *header = &table->header;
    const char *prefix = header->tool->prefix;
    Rows *row = &table->rows;
    bool has_size = false, other = false;

    if (prefix && streq(row->cells[0], prefix))
        memmove(row->cells, row->cells + 1, (size_t)--row->count * sizeof(char *));
    else if (read_stamp(table) || prefix)
        return 0;
    if (row->count < header->count - header->tool->has_title)
        return 0;

    for (int i = 0; i < header->count; i++) {
        const char *cell = rows_cell(row, i), *heading = header->headings[i];
        bool needs_digit = streq(heading, "PID") || (table->samples > 0 && i == header->time_column);

        other |= needs_digit && !isdigit((unsigned char)*cell);
        has_size |= cell_is_size(cell);
    }
    if (!has_size) {
        table->in_other_table =
            (date_style(row->cells[0]) || row->cells[0][0] == '#') && header_find_tool(row) != header->tool;
        return 0;
    }
    if (other || table->in_other_table)
        return 0;
    return table->samples > 0 ? read_sample(table, error) : read_first_sample(table, error);
}

static int read_later_row(Table *table, Error *error)
{
    const Header *header = &table->header;
    const Rows *row = &table->rows;
    const char *time = rows_cell(row, header->time_column);
    const char *first = row->text + strspn(row->text, "\"|,;\t ");

    if (is_remark(row) || (header->time_column < 0 && read_stamp(table)))
        return 0;
    if (!isdigit((unsigned char)*time) && !date_style(time)) {
        bool same = true, has_number = false;

        for (int i = 0; i < row->filled; i++) {
            same &= i < header->count && streq(row->cells[i], header->headings[i]);
            has_number |= isdigit((unsigned char)row->cells[i][0]) != 0;
        }
        if (!same && header->time_column >= 0 && heading_names_time(time) && row->filled > 1)
            return error_set(error, -EBADMSG,
                             "a second table, with other columns; give each a file of its own");
        if (same || !has_number || word_is_in(first, strcspn(first, "\"|,;\t :"), TOTAL_WORDS))
            return 0;
    }
    if (row->filled > header->count)
        return error_set(error, -EBADMSG, "%d columns, not %d; quote a cell that has \"%c\" in it",
                         row->filled, header->count, row->delimiter);
    if (row->count == 1 && header->count > 1)
        return error_set(error, -EBADMSG, "only one column in " QUOTED "; expected a time, \"%c\" and a size",
                         row->cells[0], row->delimiter);
    return read_sample(table, error);
}

/* A row that is like a sample is held to be one, so that a damaged first row is refused and not skipped. */
static bool is_like_sample(const Table *table, bool has_size, bool has_date)
{
    const Header *header = &table->header;
    const Rows *row = &table->rows;
    bool headed = header->count > 0 && header->delimiter == row->delimiter;
    const char *time = rows_cell(row, headed ? MAX(header_find_time(header->headings, header->count), 0) : 0);

    if (row->delimiter == ' ' && !headed && !cell_is_size(row->cells[row->filled - 1]))
        return false;
    if ((has_size && has_date) || (row->count > 1 && date_style(time)))
        return true;
    if (header->may_lack_time || table->recording->options->time_column)
        return has_size && (headed || cell_is_size(row->cells[row->filled - 1]));
    return isdigit((unsigned char)time[strspn(time, "+-.,")]) && (row->count > 1 || cell_is_size(time)) &&
           (row->filled > 1 || cell_is_size(time));
}

static int read_preamble_row(Table *table, Error *error)
{
    Rows *row = &table->rows;
    const Tool *tool = header_find_tool(row);
    bool has_size = false, has_date = false, names_time = header_find_time(row->cells, row->count) >= 0;

    if (tool && tool->advice)
        return error_set(error, -EBADMSG, "the output of %s is not read; %s", tool->name, tool->advice);
    if (!tool && read_stamp(table))
        return 0;
    /* A remark, unless it is the header. */
    if (!tool && !names_time && is_remark(row) && row->likely_delimiter)
        return 0;
    table->header.may_lack_time = table->recording->options->interval_seconds > 0 ||
                                  (row->delimiter == ' ' && strchr(table->stamp, ':'));
    for (int i = 0; i < row->filled; i++) {
        has_size |= cell_is_size(row->cells[i]);
        has_date |= date_style(row->cells[i]) != TIME_NUMBER;
    }
    if (!tool && is_like_sample(table, has_size, has_date))
        return row->count > 1 || table->header.may_lack_time ? read_first_sample(table, error)
                                                             : reject_timeless(error);

    for (int i = 0; i < row->filled; i++)
        table->recording->title_has_unit |= heading_bytes(row->cells[i], &(Notation){ 0 }) > 1;
    if (!tool && has_size && !names_time) {
        if (table->suspect_line == 0 && row->delimiter != ' ') {
            table->suspect_line = row->lines;
            snprintf(table->suspect, sizeof table->suspect, "%s", row->cells[0]);
        }
        return 0;
    }
    /* A title has one cell, or only blanks between its words. */
    if (!tool && (row->delimiter == ' ' || row->filled == 1) && table->header.count > 0 &&
        table->header.delimiter != ' ')
        return 0;
    table->suspect_line = 0;
    table->header_is_grafanas =
        skip_prefix(row->text, "\"Time\"") && heading_bytes(rows_cell(row, 1), &(Notation){ 0 }) <= 1;
    row->fixed_delimiter = tool ? row->delimiter : row->fixed_delimiter;
    if (names_time && row->delimiter != ' ' && !has_date)
        row->likely_delimiter = row->delimiter;
    return header_read(&table->header, row, tool, error);
}

int table_read(Recording *recording, const char *text, bool any_label, Error *error)
{
    CLEANUP(table_done) Table table = { .recording = recording, .any_label = any_label, .rows.next = text };
    const char *start = tool_find_start(text);
    Rows *row = &table.rows;

    if (!start)
        return error_set(error, -EBADMSG, "this report has no table of memory; give sar, sadf or pidstat -r");
    for (;;) {
        recording->line = row->lines + 1;
        int r = rows_next(row, error);
        if (r <= 0)
            return r == 0 && table.samples == 0 && table.suspect_line > 0 ? read_first_sample(&table, error)
                                                                          : r;
        if (row->filled == 0 || row->next <= start)
            continue;

        if (table.header.tool && table.header.tool->is_report)
            r = read_report_row(&table, error);
        else if (table.samples > 0)
            r = read_later_row(&table, error);
        else if (skip_prefix(row->text, "sep=") && row->text[4] != '\n' && row->text[4] != '\r')
            row->fixed_delimiter = row->text[4];
        else if (table.preamble_rows++ <= MAX_PREAMBLE_ROWS)
            r = read_preamble_row(&table, error);
        else
            r = table.suspect_line > 0
                    ? read_first_sample(&table, error)
                    : error_set(error, -EBADMSG, "no sample in the first %d rows; expected a time and a size",
                                MAX_PREAMBLE_ROWS);
        if (r < 0)
            return r;
    }
}
