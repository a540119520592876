#include "cli/replay/date.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define NO_YEAR (-10000)

/* Of the formats that need an order, all are tried. Of the others, the first that fits counts. */
static const struct {
    const char *format;
    unsigned order;
} days[] = {
    { "%Y-%m-%d", 0 },
    { "%Y/%m/%d", 0 },
    { "%d.%m.%Y", 0 },
    { "%Y.%m.%d", 0 },
    { "%Y%m%dT", 0 },
    { "%d %b %Y", 0 },
    { "%d-%b-%Y", 0 },
    { "%d-%b-%y", 0 },
    { "%b %d, %Y", 0 },
    { "%b %d %Y", 0 },
    { "%b %d", 0 },
    { "", 0 },
    { "%d/%m/%Y", DAY_FIRST },
    { "%m/%d/%Y", MONTH_FIRST },
    { "%d-%m-%Y", DAY_FIRST },
    { "%m-%d-%Y", MONTH_FIRST },
    { "%d/%m/%y", DAY_FIRST },
    { "%m/%d/%y", MONTH_FIRST },
    { "%y/%m/%d", YEAR_FIRST },
    { "%d.%m.%y", DAY_FIRST },
    { "%y.%m.%d", YEAR_FIRST },
    { "%d-%m ", DAY_FIRST },
    { "%m-%d ", MONTH_FIRST },
};

/* Returns what follows "14:05", "2:05:00.25 PM" or, after a date, "140500"; or NULL. */
static const char *scan_clock(const char *text, bool dated, struct tm *parts, double *ret_fraction)
{
    bool compact = dated && strspn(text, "0123456789") >= 4;
    const char *rest = strptime(text, compact ? "%H%M%S" : "%T", parts);
    double place = 1;

    if (!rest)
        rest = strptime(text, compact ? "%H%M" : "%R", parts);
    else if (*rest == '.' || (*rest == ',' && isdigit((unsigned char)rest[1])))
        while (isdigit((unsigned char)*++rest))
            *ret_fraction += (*rest - '0') * (place /= 10);
    if (!rest)
        return NULL;

    rest = skip_prefix(rest, "\u202f") ?: rest + (*rest == ' ');
    bool afternoon = strncasecmp(rest, "PM", 2) == 0;
    if (!afternoon && strncasecmp(rest, "AM", 2) != 0)
        return rest;
    parts->tm_hour = parts->tm_hour % 12 + (afternoon ? 12 : 0);
    return rest + 2 + (rest[2] == ' ');
}

/* Returns what follows the zone, if there is one. An abbreviation tells no offset, so it must not change. */
static const char *scan_zone(const char *text, Notation *notation, struct tm *parts, bool *ret_zoned)
{
    const char *named = skip_prefix(text, "UTC") ?: skip_prefix(text, "GMT") ?: skip_prefix(text, "z");
    const char *offset = strptime(named ?: text, "%z", parts);
    size_t letters = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    *ret_zoned = named || offset;
    if (*ret_zoned)
        return offset ?: named;
    if (letters < 3 || letters > 5 || text[letters - 1] != 'T')
        return text;
    if (!notation->zone[0])
        memcpy(notation->zone, text, letters);
    return skip_prefix(text, notation->zone) ?: text;
}

static TimeStyle parse_as(const char *text, const char *format, Notation *notation, double *ret_seconds)
{
    struct tm parts = { .tm_year = NO_YEAR, .tm_mday = 1 };
    const char *rest = strptime(text, format, &parts);
    bool zoned = false;
    double fraction = 0;

    if (!rest || (!*rest && parts.tm_year == NO_YEAR))
        return TIME_NUMBER;
    if (*rest) {
        if (*format && !strchr("T ", rest[-1]) && !strchr("Tt, ", *rest++))
            return TIME_NUMBER;
        rest = scan_clock(rest, *format, &parts, &fraction);
        if (rest && *rest)
            rest = scan_zone(rest, notation, &parts, &zoned);
        /* date(1) puts the year last. */
        if (rest && *rest && *format && parts.tm_year == NO_YEAR)
            rest = strptime(rest, " %Y", &parts);
    }

    /* strptime() lets 31 February through, and takes "26" for a year of four digits. */
    bool yearless = parts.tm_year == NO_YEAR;
    long offset = parts.tm_gmtoff, day = parts.tm_mday;
    int leap_second = parts.tm_sec == 60;
    parts.tm_sec -= leap_second;
    parts.tm_year = yearless ? 70 : parts.tm_year;
    if (!rest || *rest || parts.tm_year < 0)
        return TIME_NUMBER;
    *ret_seconds = ((double)(timegm(&parts) - offset + leap_second) * 1e6 + round(fraction * 1e6)) / 1e6;
    if (parts.tm_mday != day)
        return TIME_NUMBER;
    return !*format ? TIME_OF_DAY : yearless ? TIME_YEARLESS : zoned ? TIME_ZONED : TIME_ZONELESS;
}

static TimeStyle parse_any(const char *text, Notation *notation, double *ret_seconds)
{
    const char *after_weekday =
        isalpha((unsigned char)*text) ? strptime(text, "%a", &(struct tm){ 0 }) : NULL;
    TimeStyle found = TIME_NUMBER;
    unsigned orders = 0;

    text = after_weekday ? after_weekday + strspn(after_weekday, ", ") : text;
    for (size_t i = 0; i < ARRAY_SIZE(days) && (!found || orders); i++) {
        double seconds = 0;

        if (days[i].order && notation->date_orders && !(days[i].order & notation->date_orders))
            continue;
        TimeStyle style = parse_as(text, days[i].format, notation, &seconds);
        if (!style)
            continue;
        if (found && seconds != *ret_seconds && !notation->doubt.message[0])
            error_set(&notation->doubt, 0,
                      "cannot tell the day from the month in " QUOTED "; add --date-order dmy, mdy or ymd",
                      text);
        found = style;
        orders |= days[i].order;
        *ret_seconds = seconds;
    }
    notation->date_orders = orders ?: notation->date_orders;
    notation->doubtful_clock |= found == TIME_OF_DAY && strlen(text) <= strlen("12:07");
    return found;
}

/* A long file is mostly dates in the hour of the row before, for which the whole calendar is too slow. */
TimeStyle date_parse(const char *text, Notation *notation, double *ret_seconds)
{
    size_t length = sizeof notation->hour - 1;
    struct tm parts = { 0 };
    bool plain = strlen(text) == length + strlen("05:00") && text[length - 1] == ':' && text[4] == '-';
    const char *rest = plain ? strptime(text + length, "%M:%S", &parts) : NULL;
    int past_hour = parts.tm_min * 60 + parts.tm_sec;

    if (rest && !*rest && strncmp(text, notation->hour, length) == 0) {
        *ret_seconds = notation->hour_seconds + past_hour;
        return TIME_ZONELESS;
    }
    TimeStyle style = parse_any(text, notation, ret_seconds);
    if (rest && !*rest && style == TIME_ZONELESS) {
        memcpy(notation->hour, text, length);
        notation->hour_seconds = *ret_seconds - past_hour;
    }
    return style;
}

TimeStyle date_style(const char *text)
{
    return date_parse(text, &(Notation){ 0 }, &(double){ 0 });
}
