#include "procfs/scan.h"

#include <math.h>

#include "base/macros.h"

bool scan_number(const char **cursor, uint64_t *ret)
{
    const char *text = *cursor;
    uint64_t value = 0;

    while (*text == ' ' || *text == '\t')
        text++;
    const char *first_digit = text;
    for (; *text >= '0' && *text <= '9'; text++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *text - '0', &value))
            return false;
    if (text == first_digit)
        return false;
    *cursor = text;
    *ret = value;
    return true;
}

bool scan_skip_words(const char **cursor, unsigned count)
{
    const char *text = *cursor;

    for (; count > 0; count--) {
        while (*text == ' ')
            text++;
        if (*text == '\0' || *text == '\n')
            return false;
        while (*text != '\0' && *text != ' ' && *text != '\n')
            text++;
    }
    *cursor = text;
    return true;
}

const char *scan_next_line(const char *line)
{
    const char *newline = strchr(line, '\n');

    return newline && newline[1] ? newline + 1 : NULL;
}

const char *scan_find_line(const char *text, const char *key)
{
    for (const char *line = text; line; line = scan_next_line(line)) {
        const char *rest = line[0] == key[0] || !key[0] ? skip_prefix(line, key) : NULL;
        if (rest)
            return rest;
    }
    return NULL;
}

static double parse_value(const char *text)
{
    uint64_t value;

    if (!text || !scan_number(&text, &value))
        return NAN;
    return (double)value * (skip_prefix(text, " kB") ? 1024 : 1);
}

double scan_value(const char *text, const char *key)
{
    return parse_value(scan_find_line(text, key));
}

static double *member_of(void *result, const ScanKey *key)
{
    return (void *)((char *)result + key->offset);
}

void scan_keys(const char *text, const ScanKey *keys, size_t count, void *result)
{
    size_t missing = count;

    for (size_t i = 0; i < count; i++)
        *member_of(result, &keys[i]) = NAN;

    for (const char *line = text; line && missing > 0; line = scan_next_line(line))
        for (size_t i = 0; i < count; i++) {
            if (line[0] != keys[i].name[0] || strncmp(line, keys[i].name, keys[i].length) != 0)
                continue;
            *member_of(result, &keys[i]) = parse_value(line + keys[i].length);
            missing--;
            break;
        }
}
