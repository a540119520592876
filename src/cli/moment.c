#include "cli/moment.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

/* From 2001 to 2286. A smaller number is more likely a time of day, and a larger one milliseconds. */
#define MIN_UNIX_SECONDS 1e9
#define MAX_UNIX_SECONDS 1e10

static const struct {
    const char *words; /* each between spaces */
    double seconds;
} units[] = {
    { " ms msec ", 1e-3 },
    { " s sec second seconds ", 1 },
    { " m min minute minutes ", MINUTE_SECONDS },
    { " h hr hour hours ", HOUR_SECONDS },
    { " d day days ", DAY_SECONDS },
    { " w week weeks ", 7 * DAY_SECONDS },
    { " M month months ", 30.44 * DAY_SECONDS },
};

/* "2h", "1h 30min" or "2 days". NAN if it is none. */
static double parse_span(const char *text)
{
    double total = *text ? 0 : NAN;

    while (*text && !isnan(total)) {
        char number[16] = "", word[16] = "", key[sizeof word + 2];
        double value = 0, unit = NAN;
        int length = 0;

        if (sscanf(text, "%15[0-9.] %15[a-zM] %n", number, word, &length) < 2 ||
            parse_decimal(number, &value) < 0)
            return NAN;
        snprintf(key, sizeof key, " %s ", word);
        for (size_t i = 0; i < ARRAY_SIZE(units); i++)
            unit = strstr(units[i].words, key) ? units[i].seconds : unit;
        total += value * unit;
        text += length;
    }
    return total;
}

static bool take_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    if (length <= suffix_length || strcasecmp(text + length - suffix_length, suffix) != 0)
        return false;
    text[length - suffix_length] = '\0';
    return true;
}

/* Returns what follows the day, or the whole text if that names none. */
static const char *read_day(const char *text, struct tm *date)
{
    static const char *const words[] = { "yesterday", "today", "tomorrow" };
    struct tm parsed = *date;
    const char *rest = strptime(text, "%a %F", &parsed) ?: strptime(text, "%F", &parsed);

    for (int i = 0; i < 3; i++)
        if (strncasecmp(text, words[i], strlen(words[i])) == 0) {
            date->tm_mday += i - 1;
            return text + strlen(words[i]);
        }
    if (!rest)
        return text;

    /* Such as the 30th of February. */
    struct tm normal = parsed;
    timegm(&normal);
    *date = parsed;
    return normal.tm_mday == parsed.tm_mday ? rest : NULL;
}

static double parse_date(char *text, double now)
{
    bool is_utc = take_suffix(text, " UTC") || take_suffix(text, "Z");
    time_t today = (time_t)now;
    double fraction = 0;
    struct tm date;

    (is_utc ? gmtime_r : localtime_r)(&today, &date);
    date.tm_hour = date.tm_min = date.tm_sec = 0;

    const char *rest = read_day(text, &date);
    bool has_day = rest != text;
    if (rest && (*rest || !has_day)) {
        const char *clock = rest + (has_day && (*rest == 'T' || *rest == ' '));

        rest = has_day && clock == rest ? NULL : strptime(clock, "%T", &date) ?: strptime(clock, "%R", &date);
    }
    if (rest && *rest == '.' && isdigit((unsigned char)rest[1]))
        fraction = strtod(rest, (char **)&rest);

    struct tm zone = { .tm_gmtoff = 0 };
    if (rest && !is_utc && (rest = rest + (*rest == ' '), *rest == '+' || *rest == '-'))
        is_utc = (rest = strptime(rest, "%z", &zone)) != NULL;
    if (!rest || *rest)
        return NAN;

    double time = NAN;
    for (int days = 0; days <= !has_day && !(time <= now); days++) {
        struct tm day = date;

        day.tm_mday -= days;
        day.tm_isdst = -1;
        time = (double)(is_utc ? timegm(&day) - zone.tm_gmtoff : mktime(&day)) + fraction;
    }
    return time;
}

int moment_parse(const char *text, double now, double *ret)
{
    char copy[64];
    double time = NAN;

    if (strlen(text) >= sizeof copy)
        return -EINVAL;
    stpcpy(copy, text);

    char *trimmed = text_trim(copy);
    if (strcasecmp(trimmed, "now") == 0)
        time = now;
    else if (parse_decimal(trimmed + (trimmed[0] == '@'), &time) == 0)
        time = trimmed[0] == '@' || time >= MIN_UNIX_SECONDS ? time : NAN;
    else if (trimmed[0] == '-' || trimmed[0] == '+')
        time = now + (trimmed[0] == '-' ? -1 : 1) * parse_span(trimmed + 1);
    else if (take_suffix(trimmed, " ago"))
        time = now - parse_span(trimmed);
    else
        time = parse_date(trimmed, now);
    if (!(time >= 0 && time < MAX_UNIX_SECONDS))
        return -EINVAL;
    *ret = time;
    return 0;
}

int invocation_moment(const Invocation *invocation, const char *name, double *ret, Error *error)
{
    const char *text = invocation_option(invocation, name);

    *ret = NAN;
    if (text && moment_parse(text, clock_seconds(CLOCK_REALTIME), ret) < 0)
        return error_set(
            error, -EINVAL,
            "--%s takes a time such as 03:12, yesterday, -2h, \"2026-01-31 03:12\" or Unix seconds, not "
            "\"%.80s\"",
            name, text);
    return 0;
}

void route_add_moment(Buffer *route, const char *name, double moment)
{
    char text[32];

    snprintf(text, sizeof text, "%.3f", moment);
    route_add_parameter(route, name, isnan(moment) ? NULL : text);
}
