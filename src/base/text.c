#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wctype.h>

#include "base/macros.h"

size_t utf8_decode(const char *text, uint32_t *ret_code_point)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)text;

    if (bytes[0] < 0x80) {
        *ret_code_point = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code_point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code_point = code_point << 6 | (bytes[i] & 0x3f);
    }
    if (code_point < smallest[length] || code_point > 0x10ffff ||
        (code_point >= 0xd800 && code_point <= 0xdfff))
        return 0;
    *ret_code_point = code_point;
    return length;
}

static bool is_printable(uint32_t code_point)
{
    bool control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
    bool reorders =
        (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
    return !control && !reorders;
}

static void rewrite(char *output, size_t size, const char *text, bool printable)
{
    size_t used = 0;

    while (*text) {
        if (*text >= ' ' && *text <= '~' && used + 1 < size) {
            output[used++] = *text++;
            continue;
        }
        uint32_t code_point = 0;
        size_t length = utf8_decode(text, &code_point);
        char piece[16] = "";

        if (length == 0 && !printable)
            snprintf(piece, sizeof piece, "\xef\xbf\xbd");
        else if (length > 0 && (!printable || is_printable(code_point)))
            memcpy(piece, text, length);
        else if (code_point == '\n')
            snprintf(piece, sizeof piece, "\\n");
        else if (length <= 1)
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)*text);
        else
            snprintf(piece, sizeof piece, "\\u%04x", code_point);

        size_t piece_length = strlen(piece);
        if (used + piece_length >= size)
            break;
        memcpy(output + used, piece, piece_length);
        used += piece_length;
        text += MAX(length, 1);
    }
    output[used] = '\0';
}

void text_make_valid(char *output, size_t size, const char *text)
{
    rewrite(output, size, text, false);
}

void text_make_printable(char *output, size_t size, const char *text)
{
    rewrite(output, size, text, true);
}

static bool within_edits(const char *a, const char *b, int edits)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
        a++;
        b++;
    }
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    return edits > 0 && (within_edits(a + 1, b + 1, edits - 1) || within_edits(a + 1, b, edits - 1) ||
                         within_edits(a, b + 1, edits - 1));
}

bool text_resembles(const char *text, const char *name)
{
    return within_edits(text, name, strlen(name) > 4 ? 2 : 1);
}

const char *path_last_component(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *top)
{
    const char *rest = skip_prefix(path, top);

    return rest && (*rest == '/' || *rest == '\0') ? rest : NULL;
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

int text_find(const char *text, const char *const *names, size_t count)
{
    while (count > 0 && strcmp(text, names[count - 1]) != 0)
        count--;
    return (int)count - 1;
}

void buffer_append_shell_word(Buffer *output, const char *word)
{
    const char *quote =
        word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-@")] ? "'" : "";

    buffer_append_text(output, quote);
    for (; *word; word++)
        buffer_append(output, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_append_text(output, quote);
}

/* Whatever the process's own locale is. Without this one, only ASCII has cases. */
static locale_t unicode_locale;

static void load_unicode_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Takes one character, or one invalid byte. Going by way of upper case joins the two small sigmas. */
static uint32_t take_folded(const char **text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t code_point = 0;
    size_t length = utf8_decode(*text, &code_point);

    if (length <= 1)
        return (uint32_t)tolower((unsigned char)*(*text)++);
    *text += length;
    pthread_once(&once, load_unicode_locale);
    return unicode_locale ? towlower_l(towupper_l(code_point, unicode_locale), unicode_locale) : code_point;
}

bool text_begins_with(const char *text, const char *sought)
{
    for (sought += strspn(sought, " \t"); sought[strspn(sought, " \t")] != '\0';)
        if (*text == '\0' || take_folded(&text) != take_folded(&sought))
            return false;
    return true;
}

bool text_holds(const char *text, const char *sought)
{
    for (; !text_begins_with(text, sought); take_folded(&text))
        if (*text == '\0')
            return false;
    return true;
}
