#include "cli/replay/cells.h"

#include <ctype.h>
#include <math.h>

#include "base/units.h"
#include "cli/replay/heading.h"

enum {
    MAX_NUMBER_LENGTH = 63
};

/* A number as it was written, with any blank or apostrophe between digits turned into a space. */
typedef struct Numeral {
    char text[MAX_NUMBER_LENGTH + 16];
    size_t length;
    size_t separators;
    size_t last_separator;
} Numeral;

/* Spreadsheets also group digits, and set off units, with no-break spaces. */
static const char *skip_blank(const char *text)
{
    return skip_prefix(text, " ") ?: skip_prefix(text, "\u00a0") ?: skip_prefix(text, "\u202f");
}

static const char *scan_numeral(const char *text, Numeral *numeral)
{
    numeral->length = numeral->separators = numeral->last_separator = 0;
    while (numeral->length < MAX_NUMBER_LENGTH) {
        if (isdigit((unsigned char)*text)) {
            numeral->text[numeral->length++] = *text++;
            continue;
        }
        bool mark = *text == '.' || *text == ',';
        const char *next = mark || *text == '\'' ? text + 1 : skip_blank(text);
        if (!next || !isdigit((unsigned char)*next))
            break;
        numeral->separators++;
        numeral->last_separator = numeral->length;
        numeral->text[numeral->length++] = mark ? *text : ' ';
        text = next;
    }
    numeral->text[numeral->length] = '\0';
    return text;
}

/* Returns which of '.' and ',' the numeral shows to be the decimal mark; 0 for neither; '?' if in doubt. */
static char shown_mark(const Numeral *numeral)
{
    size_t at = numeral->last_separator;
    char last = numeral->text[at];

    if (numeral->separators == 0 || last == ' ')
        return 0;
    if (strchr(numeral->text, last) != numeral->text + at)
        return last == '.' ? ',' : '.';
    bool like_thousands = at >= 1 && at <= 3 && numeral->length == at + 4 && numeral->text[0] != '0';
    return like_thousands ? '?' : last;
}

/* Leaves digits and a decimal point. Fails unless what it removes stood between groups of three. */
static bool remove_grouping(Numeral *numeral, char mark)
{
    const char marks[] = { mark, '\0' };
    size_t whole = strcspn(numeral->text, marks), kept = 0;
    bool grouped = numeral->separators > (whole < numeral->length);

    for (size_t i = 0; i < numeral->length; i++) {
        bool separator_due = i == whole || (grouped && i > 0 && i < whole && (whole - i) % 4 == 0);
        if (separator_due == (isdigit((unsigned char)numeral->text[i]) != 0))
            return false;
        if (!separator_due || i == whole)
            numeral->text[kept++] = i == whole ? '.' : numeral->text[i];
    }
    numeral->length = kept;
    return true;
}

static const char *scan_exponent(const char *text, Numeral *numeral)
{
    if (*text != 'e' && *text != 'E')
        return text;
    size_t sign = text[1] == '+' || text[1] == '-';
    size_t digits = strspn(text + 1 + sign, "0123456789");
    if (digits == 0 || digits > 3)
        return text;
    memcpy(numeral->text + numeral->length, text, 1 + sign + digits);
    numeral->length += 1 + sign + digits;
    return text + 1 + sign + digits;
}

/* strtod() would take a tenth of a replay's time. Up to 15 digits, one division is as exact. */
static double value_of(const Numeral *numeral)
{
    double digits = 0, divisor = 0;

    for (const char *c = numeral->text; *c; c++) {
        if (numeral->length > 15 || *c > '9')
            return strtod(numeral->text, NULL);
        digits = *c == '.' ? digits : digits * 10 + (*c - '0');
        divisor = *c == '.' ? 1 : divisor * 10;
    }
    return digits / MAX(divisor, 1);
}

/* Returns 1, the number and what follows it; 0 if the cell starts with no number; or -EBADMSG. */
static int scan_number(const char *cell, Notation *notation, double *ret, const char **ret_rest, Error *error)
{
    Numeral numeral;
    const char *rest = scan_numeral(cell + (*cell == '-' || *cell == '+'), &numeral);
    char mark = shown_mark(&numeral);

    if (mark == '?') {
        bool point = numeral.text[numeral.last_separator] == '.' && !notation->point_may_group;
        if (!notation->decimal_mark && !point && !notation->doubt.message[0])
            error_set(&notation->doubt, 0,
                      QUOTED " may have thousands or decimals; add --decimal-mark point or comma", cell);
        mark = notation->decimal_mark ?: (point ? '.' : 0);
    }
    if (numeral.length == 0 || (numeral.separators > 0 && !remove_grouping(&numeral, mark ?: '.')))
        return 0;
    if (mark && notation->decimal_mark && mark != notation->decimal_mark)
        return error_set(
            error, -EBADMSG,
            QUOTED " does not fit the decimal mark \"%c\"; write all numbers alike, or add --decimal-mark",
            cell, notation->decimal_mark);
    notation->decimal_mark = mark ?: notation->decimal_mark;

    rest = scan_exponent(rest, &numeral);
    numeral.text[numeral.length] = '\0';
    *ret = (*cell == '-' ? -1 : 1) * value_of(&numeral);
    *ret_rest = skip_blank(rest) ?: rest;
    return 1;
}

/* A Unix time since 2001 has 10 digits in seconds, and 13, 16 or 19 in the smaller units. */
static double guess_seconds_per_unit(double time)
{
    static const double units[] = { 1e-3, 1e-6, 1e-9 };

    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (time * units[i] >= SERIES_MAX_SECONDS / 10 && time * units[i] < SERIES_MAX_SECONDS)
            return units[i];
    return 1;
}

int cell_parse_time(const char *text, Notation *notation, double *ret_seconds, Error *error)
{
    const char *rest = "";
    double number = 0;
    int r = 0;

    /* Most times are plain numbers, which need not be tried in every format. */
    TimeStyle style = text[strspn(text, "0123456789.")] || strchr(text, '.') != strrchr(text, '.')
                          ? date_parse(text, notation, ret_seconds)
                          : TIME_NUMBER;
    if (style == TIME_NUMBER && (r = scan_number(text, notation, &number, &rest, error)) < 0)
        return r;
    if (r > 0 && !*rest) {
        notation->seconds_per_unit = notation->seconds_per_unit ?: guess_seconds_per_unit(number);
        /* To the microsecond, or 1700000000123 ms would not come out as 1700000000.123 s. */
        *ret_seconds = notation->seconds_per_unit == 1
                           ? number
                           : round(number * (notation->seconds_per_unit * 1e6)) / 1e6;
    } else if (r > 0 && unit_seconds(rest) > 0) {
        *ret_seconds = number * unit_seconds(rest);
    } else if (style == TIME_NUMBER && parse_duration(text, ret_seconds) < 0) {
        return error_set(error, -EBADMSG, QUOTED " is not a time%s" TIME_CURE, text,
                         date_style(text) ? " in the order and zone of the others" : "");
    }
    if (fabs(*ret_seconds) >= SERIES_MAX_SECONDS)
        return error_set(error, -EBADMSG, "the time " QUOTED " is out of range; add --time-unit", text);
    return (int)style;
}

int cell_parse_size(const char *text, double bytes_per_unit, Notation *notation, double *ret_bytes,
                    Error *error)
{
    const char *rest = "";
    char unit[16] = "";
    double number = 0;

    int r = scan_number(text, notation, &number, &rest, error);
    if (r < 0)
        return r;
    *ret_bytes = NAN;
    if (r == 0 && (!*text || skip_prefix(text, "--") ||
                   word_is_in(text, strlen(text), "null undefined nan none na n/a #n/a -")))
        return 0;

    /* docker stats writes "100MiB / 2GiB", of which the second is the limit. */
    const char *end = *rest ? strstr(rest, " / ") ?: strchr(rest, '\0') : rest;
    memcpy(unit, rest, MIN((size_t)(end - rest), sizeof unit - 1));
    double scale = *unit ? unit_bytes(unit, notation) : bytes_per_unit;
    if (r == 0 || scale == 0)
        return error_set(error, -EBADMSG, QUOTED " is not a size; write one such as 1.5 GiB, or add --column",
                         text);
    if (number < 0 || number * scale > SERIES_MAX_BYTES)
        return error_set(error, -EBADMSG, "the size " QUOTED " is not between 0 and 8 PiB%s", text,
                         !*unit && scale > 1 ? " in its column's unit; add --size-unit" : "");
    *ret_bytes = fabs(number) * scale;
    return !*unit;
}

bool cell_is_size(const char *text)
{
    return isdigit((unsigned char)*text) &&
           cell_parse_size(text, 1, &(Notation){ 0 }, &(double){ 0 }, &(Error){ 0 }) >= 0;
}
