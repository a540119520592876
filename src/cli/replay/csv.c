/* Rows of a time and a size, below any titles and a header. Grafana writes
 *
 *     sep=,
 *     "Time","process_resident_memory_bytes{job=""api""}"
 *     2026-01-31 14:05:00,1.50 GiB
 *
 * or, unformatted, milliseconds and bytes. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "cli/replay/formats.h"
#include "cli/replay/heading.h"
#include "fields/fields.h"

enum {
    MAX_PREAMBLE_ROWS = 100,
    MAX_COLUMNS = 256,
};

typedef struct Row {
    char *cells[MAX_COLUMNS];
    size_t count; /* up to the last cell that is not empty */
    char delimiter;
    bool delimited; /* "60," is a gap in the series, but "60" is a row cut short */
    bool open_quote;
} Row;

typedef struct Reader {
    Series *series;
    char delimiter; /* 0 until it is declared, or the first sample shows it */
    size_t size_column;
    size_t columns;
    unsigned preamble_rows;
    uint64_t title_unit_line; /* a title that mentions a unit, which may or may not be the column's */
    bool names_time_unit;
    Error
        failure; /* of the first row that may be a damaged sample; a header below it shows that it was not */
    uint64_t failure_line;
} Reader;

/* A comma comes last, since beside the others it is a decimal mark. */
static char find_delimiter(const char *line)
{
    for (const char *candidate = "\t;|"; *candidate; candidate++) {
        bool quoted = false;
        for (const char *c = line; *c; c++) {
            quoted ^= *c == '"';
            if (!quoted && *c == *candidate)
                return *candidate;
        }
    }
    return ',';
}

/* Splits in place, and drops quotes and the blanks around cells. The last cell that fits takes the rest. */
static void split_row(char *line, char delimiter, Row *row)
{
    bool quoted = false;

    row->count = 0;
    row->delimiter = delimiter;
    for (size_t i = 0; line; i++) {
        char *start = line, *end = line;

        for (; *line && (quoted || *line != delimiter || i == MAX_COLUMNS - 1); line++) {
            quoted ^= *line == '"';
            if (*line != '"')
                *end++ = *line;
        }
        line = *line ? line + 1 : NULL;
        *end = '\0';
        row->delimited = i > 0;
        row->cells[i] = text_trim(start);
        if (*row->cells[i])
            row->count = i + 1;
    }
    row->open_quote = quoted;
}

static const char *cell_at(const Row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

static bool names_time(const char *heading)
{
    return strcasecmp(heading, "time") == 0 || strcasecmp(heading, "timestamp") == 0 ||
           strcasecmp(heading, "seconds") == 0 || strcasecmp(heading, "date") == 0;
}

/* What memmon itself writes has many columns, of which it is plain which two are meant. */
static bool find_own_columns(Reader *reader, const Row *row)
{
    for (size_t i = 1; i < row->count && names_time(row->cells[0]); i++)
        if (streq(row->cells[i], fields[FIELD_CONSUMPTION].name)) {
            reader->size_column = i;
            reader->columns = row->count;
            return true;
        }
    return false;
}

static int read_header(Reader *reader, const Row *row, Error *error)
{
    Notation *notation = &reader->series->notation;
    const char *time = cell_at(row, 0), *size = cell_at(row, reader->size_column);
    double seconds = heading_seconds(time), bytes = heading_bytes(size, notation);

    if (names_time(size) || (!(bytes > 0) && heading_seconds(size) > 0 && heading_bytes(time, notation) > 0))
        return error_set(error, -EBADMSG,
                         "the second column is " QUOTED "; give the time first, then the size", size);
    if (isnan(seconds))
        return error_set(error, -EBADMSG, "cannot tell the unit of " QUOTED "; name one, as in \"time (ms)\"",
                         time);
    if (isnan(bytes))
        return error_set(
            error, -EBADMSG,
            "cannot turn " QUOTED " into bytes; give sizes, and name one unit, as in \"RSS (MiB)\"", size);
    if (seconds > 0) {
        notation->seconds_per_unit = seconds;
        reader->names_time_unit = true;
    }
    if (bytes > 0)
        notation->bytes_per_unit = bytes;
    return 0;
}

static bool is_size(const char *cell)
{
    double bytes;

    return isdigit((unsigned char)*cell) &&
           cell_parse_size(cell, &(Notation){ .decimal_mark = strchr(cell, ',') ? ',' : '.' }, &bytes,
                           &(Error){ 0 }) == 0;
}

static void note_failure(Reader *reader, const Row *row)
{
    SeriesPoint point;

    if (reader->failure_line > 0)
        return;
    if (row->count == 1 && isdigit((unsigned char)row->cells[0][0]))
        error_set(&reader->failure, -EBADMSG,
                  "only one column; put a comma, a semicolon or a tab between the time and the size");
    else if (!is_size(cell_at(row, 1)) ||
             cell_parse_time(row->cells[0], &(Notation){ 0 }, &point, &reader->failure) == 0)
        return;
    reader->failure_line = reader->series->line;
}

static int report_failure(Reader *reader, Error *error)
{
    reader->series->line = reader->failure_line;
    *error = reader->failure;
    return -EBADMSG;
}

static int read_preamble_row(Reader *reader, const Row *row, Error *error)
{
    if (++reader->preamble_rows > MAX_PREAMBLE_ROWS)
        return reader->failure_line > 0
                   ? report_failure(reader, error)
                   : error_set(error, -EBADMSG, "no sample in the first %d rows; expected a time and a size",
                               MAX_PREAMBLE_ROWS);

    if (find_own_columns(reader, row) ||
        (row->count == 2 && (names_time(row->cells[0]) || !is_size(row->cells[1])))) {
        reader->failure_line = 0;
        return read_header(reader, row, error);
    }
    note_failure(reader, row);
    for (size_t i = 0; i < row->count; i++)
        if (heading_bytes(row->cells[i], &(Notation){ 0 }) > 1)
            reader->title_unit_line = reader->series->line;
    return 0;
}

static bool starts_like_number(const char *cell)
{
    return isdigit((unsigned char)cell[strspn(cell, "+-.,")]);
}

/* A row that is like a sample is held to be one, so that a damaged first row is refused and not skipped. */
static bool is_like_sample(const Row *row)
{
    SeriesPoint point;
    Error ignored;

    if (!starts_like_number(row->cells[0]))
        return false;
    return row->count > 1 ||
           (row->delimited && cell_parse_time(row->cells[0], &(Notation){ 0 }, &point, &ignored) == 0);
}

/* A spreadsheet that loses a date's format writes days since 1900: 46053.5868 is in January 2026. */
static bool is_like_spreadsheet_day(const SeriesPoint *first, const SeriesPoint *second)
{
    return first->style == TIME_NUMBER && first->seconds > 40000 && first->seconds < 60000 &&
           second->seconds > first->seconds && second->seconds < first->seconds + 0.5;
}

static int read_sample(Reader *reader, const Row *row, Error *error)
{
    Notation *notation = &reader->series->notation;
    const char *size = cell_at(row, reader->size_column);
    SeriesPoint point;

    if (row->open_quote)
        return error_set(error, -EBADMSG, "a quotation mark is not closed");
    if (row->count > reader->columns)
        return error_set(error, -EBADMSG, "%zu columns; keep only the time and one size%s", row->count,
                         row->delimiter == ',' ? ", and quote a number that has a comma" : "");
    if (!row->delimited)
        return error_set(error, -EBADMSG, "only one column in " QUOTED "; expected a time, \"%c\" and a size",
                         row->cells[0], row->delimiter);

    int r = cell_parse_time(row->cells[0], notation, &point, error);
    if (r >= 0)
        r = cell_parse_size(size, notation, &point.bytes, error);
    if (r < 0)
        return r;
    if (reader->title_unit_line > 0 && notation->bytes_per_unit == 0 && point.bytes > 0 &&
        isdigit((unsigned char)size[strlen(size) - 1]))
        return error_set(error, -EBADMSG,
                         QUOTED " has no unit, but line %" PRIu64
                                " mentions one; name the unit in the header, "
                                "as in \"time,bytes\" or \"time,MiB\"",
                         size, reader->title_unit_line);
    if (reader->series->points == 1 && !reader->names_time_unit &&
        is_like_spreadsheet_day(&reader->series->last, &point))
        return error_set(error, -EBADMSG,
                         QUOTED " may be a spreadsheet's date; head the column \"days\" or \"seconds\"",
                         row->cells[0]);
    return series_add(reader->series, &point, error);
}

static int read_row(Reader *reader, char *line, Error *error)
{
    bool in_preamble = reader->series->points == 0;
    const char *declared = in_preamble ? skip_prefix(line, "sep=") : NULL;
    Row row;

    if (declared && *declared) {
        reader->delimiter = *declared;
        return 0;
    }
    split_row(line, reader->delimiter ?: find_delimiter(line), &row);
    if (row.count == 0 || (!in_preamble && row.cells[0][0] == '#'))
        return 0;

    if (in_preamble) {
        if (!is_like_sample(&row))
            return read_preamble_row(reader, &row, error);
        if (reader->failure_line > 0)
            return report_failure(reader, error);
        reader->delimiter = row.delimiter;
        reader->series->notation.point_may_group = row.delimiter == ';';
    }
    return read_sample(reader, &row, error);
}

int series_read_csv(Series *series, Error *error)
{
    Reader reader = { .series = series, .size_column = 1, .columns = 2 };

    for (series->line = 1;; series->line++) {
        char *line;

        int r = input_read_line(&series->input, &line, error);
        if (r == 0)
            return reader.failure_line > 0 ? report_failure(&reader, error) : 0;
        if (r > 0)
            r = read_row(&reader, line, error);
        if (r < 0)
            return r;
    }
}
