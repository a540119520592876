#include "agent/common/tuning.h"

#include <string.h>

/* Few enough that a fraction times the largest unit fits in 64 bits. */
#define MAX_FRACTION_SCALE 1000000000

/* Returns what follows the digits, or NULL if there are none or the number exceeds `max`. */
static const char *read_digits(const char *text, uint64_t max, uint64_t *ret)
{
    const char *next = text;

    for (*ret = 0; *next >= '0' && *next <= '9'; next++) {
        *ret = *ret * 10 + (uint64_t)(*next - '0');
        if (*ret > max)
            return NULL;
    }
    return next == text ? NULL : next;
}

/* Returns 0 for a suffix that is no unit. */
static uint64_t unit_bytes(const char *suffix)
{
    static const char letters[] = "KkMmGg";

    if (suffix[0] == '\0' || strcmp(suffix, "B") == 0)
        return 1;

    const char *letter = strchr(letters, suffix[0]), *rest = suffix + 1;
    if (!letter || (rest[0] != '\0' && strcmp(rest, "B") != 0 && strcmp(rest, "iB") != 0))
        return 0;
    return UINT64_C(1024) << (letter - letters) / 2 * 10;
}

static bool read_size(const char *text, uint64_t *ret_bytes)
{
    uint64_t whole, fraction = 0, scale = 1;
    const char *next = read_digits(text, TABLE_MAX_SAMPLE_BYTES, &whole);

    if (next && *next == '.') {
        const char *digit = next + 1;

        next = read_digits(digit, MAX_FRACTION_SCALE, &fraction);
        for (; next && digit < next && scale <= MAX_FRACTION_SCALE; digit++)
            scale *= 10;
    }

    uint64_t unit = next ? unit_bytes(next) : 0;
    if (unit == 0 || scale > MAX_FRACTION_SCALE)
        return false;
    *ret_bytes = whole * unit + fraction * unit / scale;
    return *ret_bytes <= TABLE_MAX_SAMPLE_BYTES;
}

bool tuning_read_sample_bytes(const char *text, TableControl *control)
{
    uint64_t bytes;

    if (text && strcmp(text, "off") == 0)
        control->enabled = false;
    else if (text && read_size(text, &bytes))
        control->sample_bytes = bytes;
    else
        return false;
    return true;
}

bool tuning_read_garbage(const char *text, TableControl *control)
{
    uint64_t count;
    const char *end = text ? read_digits(text, TABLE_MAX_GARBAGE, &count) : NULL;

    if (!end || *end != '\0')
        return false;
    control->garbage = count;
    return true;
}

void tuning_read_switch(const char *text, bool *value)
{
    if (text && (text[0] == '0' || text[0] == '1') && text[1] == '\0')
        *value = text[0] == '1';
}
