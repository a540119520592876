#include "cli/replay/heading.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/units.h"

#define MEMORY_WORDS "mem memory ram rss pss uss vsz heap resident virtual swap cache used usage size"
#define TIME_WORDS \
    "time timestamp date datetime epoch elapsed uptime offset ts t zeit datum temps tiempo fecha"

typedef struct Word {
    char text[64]; /* the end of a longer one */
    bool bracketed;
    bool hyphenated; /* as the "gb" of "eu-west-gb" */
    bool ends_name;
    bool is_suffix; /* as the "s" of "time_s" */
} Word;

bool word_is_in(const char *word, size_t length, const char *list)
{
    for (size_t listed; *list; list += listed + (list[listed] == ' ')) {
        listed = strcspn(list, " ");
        if (listed == length && strncasecmp(word, list, length) == 0)
            return true;
    }
    return false;
}

static bool is_in(const char *word, const char *list)
{
    return word_is_in(word, strlen(word), list);
}

double unit_bytes(const char *word, Notation *notation)
{
    static const char *const units[][2] = {
        { "b byte bytes", "" },
        { "k ki kib kibibyte kibibytes", "kb kbyte kbytes kilobyte kilobytes" },
        { "m mi mib mebibyte mebibytes", "mb mbyte mbytes megabyte megabytes" },
        { "g gi gib gibibyte gibibytes", "gb gbyte gbytes gigabyte gigabytes" },
        { "t ti tib tebibyte tebibytes", "tb tbyte tbytes terabyte terabytes" },
    };

    for (int i = 0; i < (int)ARRAY_SIZE(units); i++) {
        if (tolower((unsigned char)*word) != units[i][0][0])
            continue;
        if (is_in(word, units[i][0]))
            return ldexp(1, 10 * i);
        if (is_in(word, units[i][1])) {
            notation->doubtful_unit |= !notation->si;
            return pow(notation->si ? 1000 : 1024, i);
        }
    }
    return 0;
}

double unit_seconds(const char *word)
{
    static const struct {
        double seconds;
        const char *names;
    } units[] = {
        { 1e-9, "ns nanos nanoseconds" },
        { 1e-6, "us \u00b5s micros microseconds" },
        { 1e-3, "ms msec millis milliseconds" },
        { 1, "s sec secs second seconds" },
        { MINUTE_SECONDS, "m min mins minute minutes" },
        { HOUR_SECONDS, "h hr hrs hour hours" },
        { DAY_SECONDS, "d day days" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (is_in(word, units[i].names))
            return units[i].seconds;
    return 0;
}

/* The brackets of Chinese and Japanese text. */
static bool is_wide_bracket(const char *text)
{
    return skip_prefix(text, "\uff08") || skip_prefix(text, "\uff09");
}

static bool is_in_word(const char *text)
{
    return isalnum((unsigned char)*text) || ((unsigned char)*text >= 0x80 && !is_wide_bracket(text));
}

/* Start from `{ 0 }`. */
static bool next_word(const char **cursor, Word *word)
{
    const char *start = *cursor;

    for (; *start && *start != '%' && !is_in_word(start); start += is_wide_bracket(start) ? 3 : 1) {
        if (*start == '{')
            start += strcspn(start, "}") - 1;
        else if (strchr("()[]", *start) || is_wide_bracket(start))
            word->bracketed = *start == '(' || *start == '[' || skip_prefix(start, "\uff08");
    }
    const char *end = start + (*start == '%');
    while (*start != '%' && is_in_word(end))
        end++;

    int length = (int)MIN(end - start, (int)sizeof word->text - 1);
    snprintf(word->text, sizeof word->text, "%.*s", length, end - length);
    word->hyphenated = *end == '-' || (start > *cursor && start[-1] == '-');
    word->is_suffix = start > *cursor && start[-1] == '_' && !*end;
    word->ends_name = *end != '-';
    *cursor = end;
    return length > 0;
}

bool heading_names_memory(const char *heading)
{
    for (Word word = { 0 }; next_word(&heading, &word);)
        if (is_in(word.text, MEMORY_WORDS))
            return true;
    return false;
}

bool heading_names_time(const char *heading)
{
    Word word = { 0 };

    return heading_bytes(heading, &(Notation){ 0 }) <= 0 && next_word(&heading, &word) && !word.hyphenated &&
           is_in(word.text, TIME_WORDS);
}

/* Without a notation, a unit of time. The parts of "usedMiB" start at a capital after a small letter. */
static double unit_of_word(const char *word, Notation *notation)
{
    for (const char *part = word; *part; part++) {
        if (part > word && !(islower((unsigned char)part[-1]) && isupper((unsigned char)*part) && part[1]))
            continue;
        if (notation && is_in(part, "% percent pct ratio utilization pages bits thousands millions"))
            return UNIT_NO_SIZE;
        double unit = notation ? unit_bytes(part, notation) : unit_seconds(part);
        if (unit > 0)
            return unit;
    }
    return 0;
}

static double find_unit(const char *heading, Notation *notation)
{
    bool of_memory = heading_names_memory(heading);
    double plain = 0, in_brackets = 0;
    unsigned bracketed_words = 0, strange_words = 0;

    for (Word word = { 0 }; next_word(&heading, &word);) {
        bracketed_words += word.bracketed;
        /* A lone letter is a unit only in brackets, and the end of a name only in one such as "memory-mb". */
        if ((word.hyphenated && !(word.ends_name && (of_memory || !notation))) ||
            (!word.bracketed && !(word.is_suffix && !notation) && isalpha((unsigned char)word.text[0]) &&
             !word.text[1]))
            continue;
        double unit = unit_of_word(word.text, notation), *found = word.bracketed ? &in_brackets : &plain;
        if (unit != 0)
            *found = *found == 0 || *found == unit ? unit : UNIT_UNKNOWN;
        else if (word.bracketed && !strpbrk(word.text, "0123456789"))
            strange_words += !is_in(word.text, MEMORY_WORDS " avg average mean max min sum total peak utc");
    }
    /* One word in brackets stands where a unit would. */
    return in_brackets != 0                        ? in_brackets
           : plain != 0                            ? plain
           : bracketed_words == 1 && strange_words ? UNIT_UNKNOWN
                                                   : 0;
}

double heading_bytes(const char *heading, Notation *notation)
{
    return is_in(heading, "cpu load threads count id index row") ? UNIT_NO_SIZE
                                                                 : find_unit(heading, notation);
}

double heading_seconds(const char *heading)
{
    return unit_seconds(heading) ?: find_unit(heading, NULL);
}
