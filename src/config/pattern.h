/* Lists of strings from the settings, and the ways to match them. Start from `{ 0 }`. */
#pragma once

#include "config/schema.h"

enum {
    MAX_PATTERNS = 1000,
    MAX_PATTERN_BYTES = 4096,
};

typedef struct StringList {
    bool given; /* an empty list that was given matches nothing */
    char **items;
    size_t count;
    size_t capacity;
} StringList;

void string_list_done(StringList *list);

/* Call string_list_done() on the copy also after -ENOMEM. */
int string_list_copy(const StringList *list, StringList *copy);

bool string_list_contains(const StringList *list, const char *text);

/* Shell patterns. One that matches a cgroup also covers what is below it. */
bool string_list_matches(const StringList *patterns, const char *text);

/* What copying and pasting leaves in a value is legal, but hardly ever meant. */
void warn_of_slips(const Key *key, const char *text, const char *stray_at_ends);

KeyParser key_parse_string;         /* appends to a StringList */
KeyParser key_parse_cgroup_pattern; /* likewise */
void key_begin_strings(void *list);

#define STRING_LIST_KEY(name, type, member, parser) \
    { \
        name, offsetof(type, member), parser, .max_items = MAX_PATTERNS, .begin = key_begin_strings \
    }
