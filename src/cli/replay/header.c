#include "cli/replay/header.h"

#include <ctype.h>
#include <stdio.h>

#include "cli/replay/heading.h"

#define LABEL_WORDS \
    "series metric name pid tid command cmd comm process container pod namespace node host hostname " \
    "instance " \
    "job app service tags _measurement _field"

void header_done(Header *header)
{
    while (header->count > 0)
        free(header->headings[--header->count]);
}

/* psrecord, pidstat -h and sadf start their headers with "#". */
static bool has_lone_hash(const Rows *row)
{
    return row->delimiter == ' ' && streq(rows_cell(row, 0), "#");
}

const Tool *header_find_tool(const Rows *row)
{
    CLEANUP(buffer_done) Buffer joined = { 0 };

    for (int i = has_lone_hash(row); i < row->filled && joined.length < 1024; i++)
        buffer_printf(&joined, "%s%.60s", i > has_lone_hash(row) ? "," : "", row->cells[i]);
    return tool_find(buffer_text(&joined));
}

int header_find_time(char *const *headings, int count)
{
    int found = -1, best = 0;

    /* "time" and "seconds" win over "time_to_limit", and that over "min". */
    for (int i = 0; i < count; i++) {
        const char *heading = headings[i];
        int rank = heading_names_time(heading)  ? 2 + (i == 0 || !strpbrk(heading, "_ "))
                   : unit_seconds(heading) == 0 ? 0
                   : strlen(heading) > 3        ? 3
                                                : 1;
        found = rank > best ? i : found;
        best = MAX(best, rank);
    }
    return found;
}

static bool holds_units(const Header *header, const Rows *row)
{
    int time = header_find_time(header->headings, header->count);
    const char *unit = rows_cell(row, MAX(time, 0));

    return row->filled <= header->count && row->delimiter == header->delimiter && !heading_names_time(unit) &&
           (time >= 0 || (!*unit && header_find_time(row->cells, row->count) < 0));
}

int header_read(Header *header, const Rows *row, const Tool *tool, Error *error)
{
    /* mprof has no header, but lines such as "MEM 100.0 1769868300.1". */
    static const char *const mprof[] = { "MEM", "timestamp" };
    bool is_mprof = tool && streq(tool->name, "mprof"), units = !tool && holds_units(header, row);
    const char *const *cells = is_mprof ? mprof : (const char *const *)row->cells + has_lone_hash(row);
    int count = is_mprof ? 2 : row->filled - has_lone_hash(row);

    if (!units)
        header_done(header);
    for (int i = 0; i < count; i++) {
        const char *cell = cells[i] + strspn(cells[i], units ? "" : "# ");
        char *heading;

        if (units && (!*cell || streq(cell, "-")))
            continue;
        if ((units ? asprintf(&heading, "%s (%s)", header->headings[i], cell)
                   : asprintf(&heading, "%s", cell)) < 0)
            return error_set(error, -ENOMEM, "out of memory");
        free(units ? header->headings[i] : NULL);
        header->headings[i] = heading;
        header->count += !units;
    }
    header->delimiter = row->delimiter;
    header->tool = tool;
    return 0;
}

/* By its heading or, failing that, its number from 1. Returns -1 if there is none. */
static int find_column(const Header *header, const char *name, bool by_number)
{
    char *end;
    long number = strtol(name, &end, 10);

    for (int i = 0; i < header->count; i++)
        if (*name && strcasecmp(header->headings[i], name) == 0)
            return i;
    return by_number && !*end && number >= 1 && number <= header->count ? (int)number - 1 : -1;
}

static bool is_label(const char *heading)
{
    return word_is_in(heading, strlen(heading), LABEL_WORDS);
}

static int find_time_column(const Header *header, const Rows *sample)
{
    bool is_report = header->tool && header->tool->is_report;
    int named = header_find_time(header->headings, header->count);

    /* The TIME of ps and top is that on the CPU. */
    if (named >= 0 && !(is_report && skip_prefix(header->headings[named], "TIME") &&
                        find_column(header, "PID", false) >= 0))
        return named;
    /* sar has a time in place of the heading. */
    for (int i = 0; i < header->count; i++) {
        TimeStyle style = date_style(rows_cell(sample, i));
        if (style && (!is_report || style != TIME_OF_DAY || date_style(header->headings[i])))
            return i;
    }
    for (int i = 0; i < header->count && !is_report; i++) {
        const char *heading = header->headings[i];
        if (*heading && !is_label(heading) && !heading_names_memory(heading) &&
            heading_bytes(heading, &(Notation){ 0 }) <= 0)
            return i;
    }
    return is_report ? -1 : 0;
}

static bool are_day_and_clock(const Rows *sample, int day, int clock)
{
    return date_style(rows_cell(sample, day)) == TIME_ZONELESS && !strchr(rows_cell(sample, day), ':') &&
           date_style(rows_cell(sample, clock)) == TIME_OF_DAY;
}

static int assign_time(Header *header, const Rows *sample, const ReadOptions *options, Error *error)
{
    const char *wanted = options->time_column;
    int time = wanted ? find_column(header, wanted, true) : find_time_column(header, sample);

    if (wanted && time < 0)
        return error_set(error, -EBADMSG,
                         "no column is named " QUOTED "; --time-column takes a heading or a number from 1",
                         wanted);
    if (header->may_lack_time && !wanted && time >= 0 && !heading_names_time(header->headings[time]) &&
        !date_style(rows_cell(sample, time)))
        time = -1;

    header->time_column = time;
    header->clock_column = -1;
    for (int i = 0; i < header->count; i++)
        if (are_day_and_clock(sample, time, i) || are_day_and_clock(sample, i, time)) {
            header->time_column = are_day_and_clock(sample, time, i) ? time : i;
            header->clock_column = time + i - header->time_column;
            break;
        }
    return 0;
}

static bool is_text(const char *cell)
{
    return cell_parse_size(cell, 1, &(Notation){ 0 }, &(double){ 0 }, &(Error){ 0 }) < 0;
}

/* Under the heading "app" may be the names of programs, or the sizes of one. */
static bool holds_labels(const Header *header, const char *heading, const char *cell, bool any_label)
{
    /* A process that memmon watches may change its name. */
    if (header->tool && streq(header->tool->name, "memmon") && !any_label)
        return false;
    if (any_label && isalpha((unsigned char)*cell) && is_text(cell))
        return true;
    return is_label(heading) && (is_text(cell) || word_is_in(heading, strlen(heading), "pid tid"));
}

/* Without a header, columns go by their numbers. */
static int number_columns(Header *header, const Rows *sample, Error *error)
{
    header_done(header);
    for (; header->count < MAX(sample->filled, MIN(sample->count, 2)); header->count++)
        if (asprintf(&header->headings[header->count], "column %d", header->count + 1) < 0)
            return error_set(error, -ENOMEM, "out of memory");
    return 0;
}

int header_assign_roles(Header *header, const Rows *sample, bool any_label, Recording *recording,
                        Error *error)
{
    const Tool *tool = header->tool;
    const char *wanted = recording->options->column;
    bool headless = header->count == 0 || header->delimiter != sample->delimiter;

    int r = headless ? number_columns(header, sample, error) : 0;
    if (r < 0 || (r = assign_time(header, sample, recording->options, error)) < 0)
        return r;

    int only = wanted ? find_column(header, wanted, find_column(header, "PID", false) < 0) : -1,
        bare_numbers = 0;
    recording->column_found = only >= 0;
    if (only < 0 && tool && tool->column && (only = find_column(header, tool->column, false)) < 0 &&
        !*tool->column)
        return error_set(
            error, -EBADMSG,
            "%s has no column of the memory in use; record with sar -r, or pick one with --column",
            tool->name);

    for (int i = 0; i < header->count; i++) {
        const char *heading = header->headings[i], *cell = rows_cell(sample, i);

        if (i == header->time_column || i == header->clock_column)
            header->roles[i] = ROLE_NONE;
        else if (i != only && holds_labels(header, heading, cell, any_label))
            header->roles[i] = ROLE_LABEL;
        else if (only >= 0 ? i == only : *heading || header->count == 2)
            header->roles[i] = ROLE_SIZE;
        header->size_count += header->roles[i] == ROLE_SIZE && !is_text(cell);
        bare_numbers += header->roles[i] == ROLE_SIZE && *cell && !cell[strspn(cell, "0123456789.")];
    }
    if (headless && bare_numbers > 1)
        return error_set(error, -EBADMSG,
                         "%d columns and no header; pick the size by its number, as in --column 2, and quote "
                         "a number that has a comma",
                         header->count);
    return 0;
}
