/* The rows above a table's samples, and what they and the first sample say about its columns. Functions
 * return 0, or a negative errno with `error` set. */
#pragma once

#include "cli/replay/rows.h"
#include "cli/replay/series.h"
#include "cli/replay/tools.h"

typedef enum ColumnRole {
    ROLE_NONE,
    ROLE_LABEL, /* tells the series of one column apart */
    ROLE_SIZE,
} ColumnRole;

/* Start from `{ 0 }`. */
typedef struct Header {
    char *headings[ROW_MAX_CELLS];
    int count; /* 0 if there is no header */
    char delimiter;
    const Tool *tool;

    bool may_lack_time; /* an option, or a line above, gives the time */

    /* From header_assign_roles(). */
    ColumnRole roles[ROW_MAX_CELLS];
    int time_column;  /* -1 if there is none */
    int clock_column; /* the time of day, where that is apart from the date; or -1 */
    int size_count;   /* of the columns that do not start with text */
} Header;

void header_done(Header *header);

/* The tool whose header this row is, or NULL. */
const Tool *header_find_tool(const Rows *row);

/* Takes the row as the header, or as the units of the one above. */
int header_read(Header *header, const Rows *row, const Tool *tool, Error *error);

/* The column whose heading says that it is the time, or -1. */
int header_find_time(char *const *headings, int count);

int header_assign_roles(Header *header, const Rows *sample, bool any_label, Recording *recording,
                        Error *error);
