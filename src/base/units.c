#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/macros.h"

#define DIGITS "0123456789"

int parse_unsigned(const char *text, uint64_t max, uint64_t *ret)
{
    if (!*text || text[strspn(text, DIGITS)])
        return -EINVAL;
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);
    if (errno != 0 || value > max)
        return -ERANGE;
    *ret = value;
    return 0;
}

/* Returns what follows the number and any spaces, or NULL. strtod alone would take "nan" and "0x10". */
static const char *scan_decimal(const char *text, double *ret)
{
    const char *expected_end = text + strspn(text, DIGITS);
    char *end;

    if (*expected_end == '.' && isdigit((unsigned char)expected_end[1]))
        expected_end += 1 + strspn(expected_end + 1, DIGITS);
    *ret = strtod(text, &end);
    if (expected_end == text || end != expected_end || !isfinite(*ret))
        return NULL;
    return end + strspn(end, " ");
}

int parse_decimal(const char *text, double *ret)
{
    double value;
    const char *rest = scan_decimal(text, &value);

    if (!rest || *rest)
        return -EINVAL;
    *ret = value;
    return 0;
}

int parse_size(const char *text, double *ret_bytes)
{
    static const char prefixes[] = "KMGT";
    double value;
    const char *unit = scan_decimal(text, &value);

    if (!unit)
        return -EINVAL;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
        unit += tolower((unsigned char)unit[1]) == 'i' ? 2 : 1;
    }
    if (*unit && strcasecmp(unit, "B") != 0)
        return -EINVAL;
    if (value >= 0x1p63)
        return -ERANGE;
    *ret_bytes = round(value);
    return 0;
}

static const struct {
    const char *name;
    double seconds;
} time_units[] = {
    { "d", DAY_SECONDS }, { "h", HOUR_SECONDS }, { "m", MINUTE_SECONDS }, { "s", 1 }, { "ms", 1e-3 },
};

int parse_duration(const char *text, double *ret_seconds)
{
    double total = 0;
    size_t next_unit = 0;

    if (streq(text, "0")) {
        *ret_seconds = 0;
        return 0;
    }
    do {
        double value;
        const char *unit = scan_decimal(text, &value);
        if (!unit)
            return -EINVAL;

        size_t length = strcspn(unit, DIGITS ". ");
        while (next_unit < ARRAY_SIZE(time_units) && (strlen(time_units[next_unit].name) != length ||
                                                      strncmp(unit, time_units[next_unit].name, length) != 0))
            next_unit++;
        if (next_unit == ARRAY_SIZE(time_units))
            return -EINVAL;
        total += value * time_units[next_unit++].seconds;
        text = unit + length + strspn(unit + length, " ");
    } while (*text);

    if (total > 36500 * DAY_SECONDS)
        return -ERANGE;
    *ret_seconds = total;
    return 0;
}

ShortText format_size(double bytes)
{
    static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
    ShortText result;
    size_t unit = 0;

    for (; fabs(bytes) >= 1023.95 && unit + 1 < ARRAY_SIZE(names); unit++)
        bytes /= 1024;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, bytes, names[unit]);
    return result;
}

ShortText format_duration(double seconds)
{
    ShortText result;

    if (seconds > 0 && seconds < 0.9995) {
        snprintf(result.text, sizeof result.text, "%.0fms", seconds * 1000);
        return result;
    }
    seconds = round(seconds);
    size_t unit = 0;
    while (time_units[unit].seconds > 1 && seconds < time_units[unit].seconds)
        unit++;
    double whole = floor(seconds / time_units[unit].seconds);
    double rest = floor(fmod(seconds, time_units[unit].seconds) / time_units[unit + 1].seconds);
    if (rest > 0)
        snprintf(result.text, sizeof result.text, "%.0f%s %.0f%s", whole, time_units[unit].name, rest,
                 time_units[unit + 1].name);
    else
        snprintf(result.text, sizeof result.text, "%.0f%s", whole, time_units[unit].name);
    return result;
}
