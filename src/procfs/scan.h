/* The pieces that the kernel's text files are made of. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Skips blanks, reads a decimal number and moves the cursor past it. */
bool scan_number(const char **cursor, uint64_t *ret);

/* Moves the cursor past `count` space-separated words. */
bool scan_skip_words(const char **cursor, unsigned count);

/* Returns the start of the next line, or NULL after the last. */
const char *scan_next_line(const char *line);

/* Returns what follows `key` on the first line that starts with it, or NULL. */
const char *scan_find_line(const char *text, const char *key);

/* The number after `key`, read as scan_keys() does. */
double scan_value(const char *text, const char *key);

typedef struct ScanKey {
    const char *name; /* with its separator: "VmRSS:" or "anon " */
    size_t length;
    size_t offset; /* of a double in the result */
} ScanKey;

#define SCAN_KEY(name, type, member) \
    { \
        name, sizeof(name) - 1, offsetof(type, member) \
    }

/* Reads lines such as "VmRSS:\t  1024 kB" or "anon 4096" in one pass. Sizes in kB become bytes. A key that
 * is missing or has no number gives NAN, since keys come and go between kernel versions. */
void scan_keys(const char *text, const ScanKey *keys, size_t count, void *result);
