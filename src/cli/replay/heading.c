#include "cli/replay/heading.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/units.h"

typedef struct Word {
    char text[64]; /* the end of a longer one */
    bool bracketed;
    bool inside_name; /* as the "gb" of the pod "api-gb-0" */
} Word;

typedef double UnitOfWord(const Word *word, Notation *notation);

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80;
}

static bool next_word(const char **cursor, bool *bracketed, Word *ret)
{
    const char *start = *cursor;

    for (; *start && *start != '%' && !is_word_byte(*start); start++) {
        if (*start == '{')
            start += strcspn(start, "}") - 1;
        else if (strchr("()[]", *start))
            *bracketed = *start == '(' || *start == '[';
    }
    const char *end = start + (*start == '%');
    while (*start != '%' && is_word_byte(*end))
        end++;

    int length = (int)MIN(end - start, (int)sizeof ret->text - 1);
    snprintf(ret->text, sizeof ret->text, "%.*s", length, end - length);
    ret->bracketed = *bracketed;
    ret->inside_name = *end == '-';
    *cursor = end;
    return length > 0;
}

static double find_unit(const char *heading, UnitOfWord *unit_of, Notation *notation)
{
    double plain = 0, in_brackets = 0;
    bool bracketed = false;

    for (Word word; next_word(&heading, &bracketed, &word);) {
        /* A lone letter is a unit only in brackets. */
        if (word.inside_name || (!word.bracketed && isalpha((unsigned char)word.text[0]) && !word.text[1]))
            continue;
        double unit = unit_of(&word, notation), *found = word.bracketed ? &in_brackets : &plain;
        if (unit != 0)
            *found = *found == 0 || *found == unit ? unit : NAN;
    }
    return in_brackets != 0 ? in_brackets : plain;
}

static bool is_one_of(const char *word, const char *const *list)
{
    while (*list && strcasecmp(word, *list) != 0)
        list++;
    return *list;
}

/* The parts of "usedMiB" after the first start at a capital that follows a small letter. */
static const char *next_hump(const char *text)
{
    for (; text[0]; text++)
        if (islower((unsigned char)text[0]) && isupper((unsigned char)text[1]) && text[2])
            return text + 1;
    return NULL;
}

static double bytes_of_word(const Word *word, Notation *notation)
{
    static const char *const unusable[] = {
        "%", "percent", "pct", "ratio", "pages", "bits", "thousands", "millions", NULL,
    };

    for (const char *part = word->text; part; part = next_hump(part)) {
        double unit = is_one_of(part, unusable) ? NAN : unit_bytes(part, notation);
        if (unit != 0)
            return unit;
    }
    return 0;
}

static double seconds_of_word(const Word *word, UNUSED Notation *notation)
{
    static const struct {
        double seconds;
        const char *names[6];
    } units[] = {
        { 1e-9, { "ns", "nanos", "nanoseconds" } },
        { 1e-6, { "us", "\u00b5s", "micros", "microseconds" } },
        { 1e-3, { "ms", "msec", "millis", "milliseconds" } },
        { 1, { "s", "sec", "secs", "second", "seconds" } },
        { MINUTE_SECONDS, { "m", "min", "mins", "minute", "minutes" } },
        { HOUR_SECONDS, { "h", "hr", "hrs", "hour", "hours" } },
        { DAY_SECONDS, { "d", "day", "days" } },
    };

    for (const char *part = word->text; part; part = next_hump(part))
        for (size_t i = 0; i < ARRAY_SIZE(units); i++)
            if (is_one_of(part, units[i].names))
                return units[i].seconds;
    return 0;
}

double heading_bytes(const char *heading, Notation *notation)
{
    return find_unit(heading, bytes_of_word, notation);
}

double heading_seconds(const char *heading)
{
    return find_unit(heading, seconds_of_word, NULL);
}
