#include "cli/replay/rows.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/replay/heading.h"

/* A comma comes late, since beside the others it is a decimal mark. */
static char find_delimiter(const char *line, size_t length, char likely)
{
    const char candidates[] = { likely ?: '\t', '\t', ';', '|', ',', '\0' };

    /* mprof starts with a command line, which may hold anything. */
    if (skip_prefix(line, "CMDLINE "))
        return ' ';
    for (const char *candidate = candidates; *candidate; candidate++) {
        bool quoted = false;
        for (size_t i = 0; i < length; i++) {
            quoted ^= line[i] == '"';
            if (!quoted && line[i] == *candidate)
                return *candidate;
        }
    }
    return ' ';
}

static void add_cell(void *text, size_t length, void *context)
{
    Rows *rows = context;

    buffer_append(&rows->storage, length > 0 ? text : "", length);
    buffer_append(&rows->storage, "", 1);
}

static void end_row(UNUSED int terminator, void *context)
{
    ((Rows *)context)->complete = true;
}

/* Some cells have blanks in them: "2026-01-31 02:05:00 PM", "1.5 GiB", "Real (MB)", "MEM USAGE / LIMIT". */
static bool continues_cell(const char *cell, const char *word, size_t length)
{
    if (isdigit((unsigned char)*cell) && (word_is_in(word, length, "AM PM UTC KiB MiB GiB TiB kB MB GB TB") ||
                                          (isdigit((unsigned char)*word) && memchr(word, ':', length) &&
                                           strpbrk(cell, "-/") && !strchr(cell, ':'))))
        return true;
    return (*word == '(' && isalpha((unsigned char)*cell)) || word_is_in(word, length, "/ % I/O") ||
           cell[strlen(cell) - 1] == '/' || (streq(cell, "MEM") && skip_prefix(word, "USAGE")) ||
           (streq(cell, "CONTAINER") && skip_prefix(word, "ID")) || streq(cell, "Elapsed");
}

static void split_at_blanks(Rows *rows, const char *line, const char *end)
{
    Buffer *storage = &rows->storage;
    size_t cell = 0;

    for (size_t length; (line += strspn(line, " \t")) < end && !storage->failed; line += length) {
        /* docker stats clears the screen before each table, even in a file. */
        if (skip_prefix(line, "\x1b[")) {
            length = 2 + strspn(line + 2, "0123456789;?");
            length += isalpha((unsigned char)line[length]) != 0;
            continue;
        }
        length = 1 + strcspn(line + 1, " \t\r\n\x1b");
        if (storage->length > 0 && continues_cell(storage->data + cell, line, length))
            storage->data[storage->length - 1] = ' ';
        else
            cell = storage->length;
        add_cell((char *)line, length, rows);
    }
    rows->complete = true;
}

static int read_line(Rows *rows, Error *error)
{
    const char *line = rows->next, *end = line + strcspn(line, "\r\n");

    rows->lines++;
    rows->next = skip_prefix(end, "\r\n") ?: end + (*end != '\0');
    if (end - rows->text > ROW_MAX_BYTES)
        return error_set(error, -EBADMSG, "the row is longer than 1 MiB");
    if (line == rows->text)
        rows->delimiter =
            rows->fixed_delimiter ?: find_delimiter(line, (size_t)(end - line), rows->likely_delimiter);
    if (rows->delimiter == ' ') {
        split_at_blanks(rows, line, end);
        return 0;
    }
    csv_set_delim(&rows->parser, (unsigned char)rows->delimiter);
    csv_parse(&rows->parser, line, (size_t)(end - line), add_cell, end_row, rows);
    csv_parse(&rows->parser, "\n", 1, add_cell, end_row, rows);
    if (!rows->complete && !*rows->next)
        return error_set(error, -EBADMSG, "a quotation mark is not closed in " QUOTED, rows->text);
    return 0;
}

int rows_next(Rows *rows, Error *error)
{
    if (rows->lines == 0)
        csv_init(&rows->parser, CSV_REPALL_NL);
    if (!*rows->next)
        return 0;

    buffer_clear(&rows->storage);
    rows->text = rows->next;
    rows->count = rows->filled = 0;
    for (rows->complete = false; !rows->complete;)
        if (read_line(rows, error) < 0)
            return -EBADMSG;
    if (rows->storage.failed || csv_error(&rows->parser))
        return error_set(error, -ENOMEM, "out of memory");

    for (size_t at = 0; at < rows->storage.length;) {
        char *cell = rows->storage.data + at;

        if (rows->count == ROW_MAX_CELLS)
            return error_set(error, -EBADMSG, "the row has more than %d cells", ROW_MAX_CELLS);
        at += strlen(cell) + 1;
        rows->cells[rows->count++] = cell = text_trim(cell);
        rows->filled = *cell ? rows->count : rows->filled;
    }
    return 1;
}

void rows_done(Rows *rows)
{
    csv_free(&rows->parser);
    buffer_done(&rows->storage);
}
