/* What is known of the tables that monitoring tools write. */
#pragma once

#include <stdbool.h>

typedef struct Tool {
    const char *name;
    const char *header;    /* a glob for its headings, with commas between them */
    const char *column;    /* the memory in use: NULL if any column may be, and "" if none is */
    double bytes_per_unit; /* 0 if its headings or cells tell; UNIT_UNKNOWN if an option of the tool does */
    const char *prefix;    /* a first cell that marks its samples, and has no heading */
    const char *advice;    /* if the layout is not read, what to do */
    unsigned date_order;
    bool si;
    bool has_title; /* its last heading has no column */
    bool is_report; /* has other lines between its tables, and perhaps no column of times */
} Tool;

/* Where to start reading. A report of sysstat may have other tables first; NULL if it has none of memory. */
const char *tool_find_start(const char *text);

/* NULL if the header is no known tool's. */
const Tool *tool_find(const char *header);
