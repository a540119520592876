#include "base/buffer.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

int array_reserve(void *array_pointer, size_t *capacity, size_t count, size_t element_size)
{
    void **array = array_pointer;

    if (count <= *capacity)
        return 0;
    size_t larger = MAX(count, MAX(*capacity * 2, 16));
    void *moved = reallocarray(*array, larger, element_size);
    if (!moved)
        return -ENOMEM;
    *array = moved;
    *capacity = larger;
    return 0;
}

void buffer_done(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){ 0 };
}

void buffer_clear(Buffer *buffer)
{
    buffer->length = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

static bool buffer_reserve(Buffer *buffer, size_t extra)
{
    if (!buffer->failed && array_reserve(&buffer->data, &buffer->capacity, buffer->length + extra + 1, 1) < 0)
        buffer->failed = true;
    return !buffer->failed;
}

void buffer_append(Buffer *buffer, const void *data, size_t length)
{
    if (!buffer_reserve(buffer, length))
        return;
    if (length > 0)
        memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        buffer->failed = true;
    if (length < 0 || !buffer_reserve(buffer, (size_t)length))
        return;

    va_start(arguments, format);
    vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += (size_t)length;
}

/* By hand because printf's exact conversion is ten times slower, and a listing has 300,000 numbers. */
void buffer_append_number(Buffer *buffer, double value, unsigned decimals)
{
    static const double scales[] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6 };
    char digits[32], *end = digits + sizeof digits, *start = end;

    assert(isfinite(value) && decimals < ARRAY_SIZE(scales));
    double scaled = fabs(value) * scales[decimals];
    if (scaled >= 0x1p52) {
        buffer_printf(buffer, "%.0f", value);
        return;
    }

    uint64_t rest = (uint64_t)(scaled + 0.5);
    bool negative = value < 0 && rest > 0;
    for (; decimals > 0 && rest % 10 == 0; decimals--)
        rest /= 10;
    for (unsigned written = 0; rest > 0 || written <= decimals; written++) {
        if (written == decimals && written > 0)
            *--start = '.';
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    }
    if (negative)
        *--start = '-';
    buffer_append(buffer, start, (size_t)(end - start));
}
