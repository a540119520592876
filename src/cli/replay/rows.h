/* Text as rows of cells: CSV with any usual delimiter, or columns set off by blanks. */
#pragma once

#include <csv.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    ROW_MAX_BYTES = 1024 * 1024,
    ROW_MAX_CELLS = 1024,
};

/* Start from `{ .next = text }`. */
typedef struct Rows {
    const char *next;
    unsigned lines;        /* read so far */
    char fixed_delimiter;  /* with 0, each row shows its own */
    char likely_delimiter; /* wins over others that a row has too */
    struct csv_parser parser;
    Buffer storage;
    bool complete;

    /* The row that was read last. */
    const char *text; /* where it starts; not terminated */
    char delimiter;
    int count;
    int filled; /* the count without empty cells at the end */
    char *cells[ROW_MAX_CELLS];
} Rows;

/* Returns 1, 0 at the end, or a negative errno. Lines end in LF, CRLF or CR. */
int rows_next(Rows *rows, Error *error);
void rows_done(Rows *rows);

static inline const char *rows_cell(const Rows *rows, int column)
{
    return column >= 0 && column < rows->count ? rows->cells[column] : "";
}
