/* A growing string. A failed allocation sets `failed` and drops later appends, so a writer checks once, at
 * the end. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

typedef struct Buffer {
    char *data; /* terminated; NULL until something is appended */
    size_t length;
    size_t capacity;
    bool failed;
} Buffer;

void buffer_done(Buffer *buffer);
void buffer_clear(Buffer *buffer);

void buffer_append(Buffer *buffer, const void *data, size_t length);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* A finite number in plain decimal, rounded to at most `decimals` (0 to 6) places. */
void buffer_append_number(Buffer *buffer, double value, unsigned decimals);

static inline void buffer_append_text(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline const char *buffer_text(const Buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

/* Makes room for `count` elements in the array at `*array_pointer`. Returns 0 or -ENOMEM. */
int array_reserve(void *array_pointer, size_t *capacity, size_t count, size_t element_size);
