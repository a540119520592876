/* By hand: strptime() knows no fractions, lets 31 February through, and is too slow for a row. */

#include "cli/replay/date.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/macros.h"
#include "base/units.h"

/* Each of these moves the cursor past what it has read. */
static bool take(const char **cursor, const char *characters)
{
    bool found = **cursor && strchr(characters, **cursor);

    *cursor += found;
    return found;
}

static bool take_number(const char **cursor, int min_digits, int max_digits, int max, int *ret)
{
    int digits = 0, value = 0;

    for (; digits < max_digits && isdigit((unsigned char)**cursor); digits++)
        value = value * 10 + *(*cursor)++ - '0';
    *ret = value;
    return digits >= min_digits && value <= max;
}

static int leap_years_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

static bool take_day(const char **cursor, double *ret_days)
{
    static const int before_month[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 };
    int year, month, day;

    if (!take_number(cursor, 4, 4, 9999, &year))
        return false;
    bool separated = take(cursor, "-/");
    int digits = separated ? 1 : 2;
    if (!take_number(cursor, digits, 2, 12, &month) || take(cursor, "-/") != separated ||
        !take_number(cursor, digits, 2, 31, &day) || year == 0 || month == 0 || day == 0)
        return false;
    /* Eight digits alone are a number of seconds. */
    if (!separated && **cursor != 'T')
        return false;

    int leap = leap_years_before(year + 1) - leap_years_before(year);
    if (day > before_month[month] - before_month[month - 1] + (month == 2 ? leap : 0))
        return false;
    *ret_days = (year - 1970) * 365 + leap_years_before(year) - leap_years_before(1970) +
                before_month[month - 1] + (month > 2 ? leap : 0) + day - 1;
    return true;
}

static bool take_time_of_day(const char **cursor, double *ret_seconds)
{
    int hour, minute, second = 0;
    double fraction = 0, place = 1;

    if (!take_number(cursor, 1, 2, 23, &hour))
        return false;
    bool separated = take(cursor, ":");
    if (!take_number(cursor, 2, 2, 59, &minute))
        return false;
    if (separated ? take(cursor, ":") : isdigit((unsigned char)**cursor)) {
        if (!take_number(cursor, 2, 2, 60, &second))
            return false;
        if (take(cursor, ".,"))
            for (int digit; take_number(cursor, 1, 1, 9, &digit);)
                fraction += digit * (place /= 10);
    }
    *ret_seconds = hour * HOUR_SECONDS + minute * MINUTE_SECONDS + second + fraction;
    return true;
}

static bool take_zone(const char **cursor, double *ret_offset_seconds)
{
    const char *named = skip_prefix(*cursor, "UTC") ?: skip_prefix(*cursor, "GMT");
    int hours = 0, minutes = 0;

    *cursor = named ?: *cursor;
    int sign = **cursor == '-' ? -1 : 1;
    if (take(cursor, "+-")) {
        if (!take_number(cursor, 2, 2, 23, &hours))
            return false;
        if ((take(cursor, ":") || **cursor) && !take_number(cursor, 2, 2, 59, &minutes))
            return false;
    } else if (!named && !take(cursor, "Zz")) {
        return false;
    }
    *ret_offset_seconds = sign * (hours * HOUR_SECONDS + minutes * MINUTE_SECONDS);
    return true;
}

int date_parse(const char *text, double *ret_seconds, bool *ret_zoned)
{
    double days, seconds = 0, offset = 0;

    if (!take_day(&text, &days) || (*text && !(take(&text, "Tt ") && take_time_of_day(&text, &seconds))))
        return -EINVAL;
    take(&text, " ");
    bool zoned = *text;
    if ((zoned && !take_zone(&text, &offset)) || *text)
        return -EINVAL;
    *ret_seconds = ((days * DAY_SECONDS - offset) * 1e6 + round(seconds * 1e6)) / 1e6;
    *ret_zoned = zoned;
    return 0;
}
