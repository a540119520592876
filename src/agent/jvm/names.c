#include "agent/jvm/names.h"

#include <stdbool.h>
#include <string.h>

#define REPLACEMENT_CHARACTER 0xfffd

void name_clear(Name *name)
{
    name->length = 0;
    name->text[0] = '\0';
}

/* Returns false if it does not fit. */
static bool add_character(Name *name, uint32_t code)
{
    static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    size_t more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

    if (name->length + more + 1 >= sizeof(name->text))
        return false;
    name->text[name->length++] = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        name->text[name->length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    name->text[name->length] = '\0';
    return true;
}

/* Reads one unit of UTF-16. */
static uint32_t read_unit(const char **text, const char *end)
{
    uint32_t code = (uint8_t)(*text)[0];
    int more = code < 0x80 ? 0 : (code & 0xe0) == 0xc0 ? 1 : (code & 0xf0) == 0xe0 ? 2 : -1;

    (*text)++;
    if (more <= 0)
        return more == 0 ? code : REPLACEMENT_CHARACTER;
    for (code &= 0x3f >> more; more > 0; more--, (*text)++) {
        if (*text == end || (**text & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        code = code << 6 | (**text & 0x3f);
    }
    return code;
}

static uint32_t read_character(const char **text, const char *end)
{
    uint32_t code = read_unit(text, end);

    if ((code & 0xfc00) == 0xd800 && *text < end) {
        const char *after = *text;
        uint32_t low = read_unit(&after, end);

        if ((low & 0xfc00) == 0xdc00) {
            *text = after;
            return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        }
    }
    return code == 0 || (code & 0xf800) == 0xd800 ? REPLACEMENT_CHARACTER : code;
}

static void add_span(Name *name, const char *text, const char *end, char slash)
{
    while (text < end) {
        uint32_t code = read_character(&text, end);

        if (!add_character(name, code == '/' ? (uint32_t)slash : code))
            return;
    }
}

void name_add_text(Name *name, const char *modified_utf8)
{
    add_span(name, modified_utf8, strchr(modified_utf8, '\0'), '/');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A hidden class ends in ".0x00007f12", or before JDK 15 in "/0x00007f12" or "/1234". */
static const char *without_address(const char *start, const char *end)
{
    const char *last = end;

    while (last > start && last[-1] != '/' && last[-1] != '.')
        last--;
    return last > start && last < end && is_digit(*last) ? last - 1 : end;
}

static const char *without_serial_number(const char *start, const char *end)
{
    static const char *const stems[] = { "$$Lambda$", "$Proxy", "GeneratedMethodAccessor",
                                         "GeneratedConstructorAccessor",
                                         "GeneratedSerializationConstructorAccessor" };
    const char *number = end;

    while (number > start && is_digit(number[-1]))
        number--;
    for (size_t i = 0; number < end && i < sizeof(stems) / sizeof(stems[0]); i++) {
        size_t length = strlen(stems[i]);

        if ((size_t)(number - start) >= length && memcmp(number - length, stems[i], length) == 0)
            return number[-1] == '$' ? number - 1 : number;
    }
    return end;
}

void name_add_type(Name *name, const char *signature)
{
    static const char letters[] = "ZBCSIJFD";
    static const char *const primitives[] = { "boolean", "byte", "char",  "short",
                                              "int",     "long", "float", "double" };
    size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions, *letter = *element ? strchr(letters, *element) : NULL;

    if (letter) {
        name_add_text(name, primitives[letter - letters]);
    } else if (*element == 'L') {
        const char *start = element + 1, *end = start + strcspn(start, ";");

        add_span(name, start, without_serial_number(start, without_address(start, end)), '.');
    } else {
        name_add_text(name, element);
    }
    while (dimensions-- > 0)
        name_add_text(name, "[]");
}
