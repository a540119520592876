/* The regular expressions of one rule, all of which must match. The only user of PCRE2. Once built, a list
 * may be used by several threads. Start from `{ 0 }`. */
#pragma once

#include "config/schema.h"

enum {
    MAX_CAPTURES = 32
};

typedef struct RegexList {
    bool given;
    void **items;
    size_t count;
    size_t capacity;
} RegexList;

/* The name is empty for the whole match or a group without one. */
typedef struct Capture {
    const char *name;
    const char *text; /* not terminated */
    size_t length;
} Capture;

/* In order of name; the last group with a name wins. */
typedef struct Captures {
    Capture items[MAX_CAPTURES + 1];
    size_t count;
} Captures;

void regex_list_done(RegexList *list);
KeyParser key_parse_regex;
void key_begin_regexes(void *list);

/* Adds the list's named groups, with no text. Returns -E2BIG if they do not fit. */
int regex_list_names(const RegexList *list, Captures *captures);

/* `text` must be valid UTF-8. Returns 1, 0, -ENOMEM, or -ETIME if matching was given up as too much work. */
int regex_list_match(const RegexList *list, const char *text, Captures *captures);

const Capture *captures_find(const Captures *captures, const char *name);
