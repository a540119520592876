/* Units, and what a column's heading says: "RSS (MiB)", "heap_mb", "usedKB", "time [ms]". Labels in braces,
 * as Prometheus writes them, are passed over. */
#pragma once

#include "cli/replay/notation.h"

enum {
    UNIT_UNKNOWN = -1, /* "Mémoire (Mo)", or two units */
    UNIT_NO_SIZE = -2, /* "%", "pages" or "threads" */
};

/* Bytes in a unit such as "M", "MiB" or "megabytes", and seconds in one such as "ms"; 0 for other words. */
double unit_bytes(const char *word, Notation *notation);
double unit_seconds(const char *word);

/* Both return 0 if no unit is named, or one of the values above. A unit in brackets wins over the others. */
double heading_bytes(const char *heading, Notation *notation);
double heading_seconds(const char *heading);

bool heading_names_time(const char *heading);
bool heading_names_memory(const char *heading);

/* Whether the first `length` bytes of `word` are, in any case, in a list with a blank between its words. */
bool word_is_in(const char *word, size_t length, const char *list);
