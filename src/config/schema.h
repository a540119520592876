/* Reads YAML into a struct, as a table of keys directs. Whatever the table does not describe is an error
 * with its line, so that nothing is silently ignored. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct Key Key;

/* Turns one scalar into `target`. On failure it gives the cause, and the caller adds the place. */
typedef int KeyParser(const Key *key, const char *text, void *target, Error *error);

struct Key {
    const char *name; /* NULL ends a table */
    size_t offset;    /* of the target in the enclosing struct */
    KeyParser *parse; /* for a scalar, or for each item of a list of scalars */
    const Key *keys;  /* for a mapping, or for each item of a list of mappings */
    bool optional;    /* a scalar that may be left blank */
    double min, max;  /* for numbers and durations */

    size_t max_items;                       /* not 0 for a list */
    void (*begin)(void *target);            /* optional: the list is present, though perhaps empty */
    void *(*add)(void *target);             /* for a list of mappings: returns the new item, or NULL */
    int (*check)(void *item, Error *error); /* optional: a mapping is complete */

    /* For a mapping of any names to scalars. */
    int (*pair)(void *target, const char *name, const char *text, Error *error);
    /* For a key of someone else's format that is not implemented: what to do instead. It may be there if
     * empty. */
    const char *refusal;
};

KeyParser key_parse_bool;     /* bool */
KeyParser key_parse_count;    /* unsigned */
KeyParser key_parse_decimal;  /* double */
KeyParser key_parse_size;     /* double, in bytes */
KeyParser key_parse_duration; /* double, in seconds */

/* `root` describes the whole document, and `name` is the file's, for messages. */
int schema_read(const Key *root, const char *name, const char *text, size_t length, void *target,
                Error *error);
