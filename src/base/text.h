/* Text that came from users or from other processes. Outputs are always terminated, and cut between
 * characters when they do not fit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Returns the length of the character at `text`, or 0 if the bytes there are not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *ret_code_point);

/* Replaces each invalid byte by U+FFFD: one such byte in a label would fail a whole scrape. */
void text_make_valid(char *output, size_t size, const char *text);

/* Writes invalid bytes, control characters and direction overrides as \n, \x1b or \u202e. */
void text_make_printable(char *output, size_t size, const char *text);

/* Whether `text` is close enough to `name` to be a slip of the finger. */
bool text_resembles(const char *text, const char *name);

/* Whether `sought` is in `text`, in any case and without the blanks around it. */
bool text_holds(const char *text, const char *sought);
bool text_begins_with(const char *text, const char *sought);

/* Returns the position of `text` among `names`, or -1. */
int text_find(const char *text, const char *const *names, size_t count);

/* What follows the last slash. */
const char *path_last_component(const char *path);

/* Returns what follows `top` in `path`, if that is `top` or below it, or else NULL. */
const char *path_below(const char *path, const char *top);

/* Removes blanks at both ends, in place. */
char *text_trim(char *text);

/* In single quotes unless no shell could mistake it. */
void buffer_append_shell_word(Buffer *output, const char *word);

static inline const char *plural(double count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}
