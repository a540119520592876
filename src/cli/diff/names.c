#include "cli/diff/names.h"

#define DECIMAL "0123456789"
#define HEXADECIMAL DECIMAL "abcdef"

/* What GCC and LLVM add to a copy or a part of a function. In Java, "Cache.cold" is a method. */
static const char *const native_suffixes[] = {
    ".isra.",        ".constprop.", ".part.",   ".cold",    ".lto_priv.", ".localalias",
    ".specialized.", ".llvm.",      ".argprom", ".__uniq.", " [clone ",   " (.",
};

/* A run of digits after a mark. Both are left out. */
static const struct {
    const char *mark;
    const char *digits;
    size_t min_digits;
} serial_numbers[] = {
    { "::h", HEXADECIMAL, 16 },    /* shop::load::h5f0c6d1b2a3e4f70 */
    { "[", HEXADECIMAL, 12 },      /* shop[5f0c6d1b2a3e4f70]::load */
    { "#", DECIMAL, 1 },           /* shop::load::{closure#0} */
    { "$_", DECIMAL, 1 },          /* call<main::$_1>, from Clang */
    { "$", DECIMAL, 1 },           /* Shop.lambda$main$0, Shop$1, Shop$$Lambda$14 */
    { "/0x", HEXADECIMAL, 1 },     /* Shop$$Lambda/0x00007f12 */
    { "$Proxy", DECIMAL, 1 },      /* jdk.proxy2.$Proxy12 */
    { ".func", DECIMAL ".", 1 },   /* main.load.func2.1 */
    { ".gowrap", DECIMAL ".", 1 }, /* main.load.gowrap1 */
    { ".init.", DECIMAL, 1 },      /* main.init.0 */
};

static bool is_native_suffix(const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(native_suffixes); i++)
        if (*text == native_suffixes[i][0] && skip_prefix(text, native_suffixes[i]))
            return true;
    return false;
}

/* Returns the end of the serial number at `text`, or NULL if there is none. */
static const char *skip_serial_number(const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(serial_numbers); i++) {
        const char *mark = serial_numbers[i].mark, *digits = *text == *mark ? skip_prefix(text, mark) : NULL;
        size_t count = digits ? strspn(digits, serial_numbers[i].digits) : 0;

        if (count >= serial_numbers[i].min_digits)
            return digits + count;
    }
    return NULL;
}

/* A C++ function that has no linkage, such as a lambda, loses its scope when it is inlined. */
static const char *without_local_scope(const char *name)
{
    const char *last = name;
    int depth = 0;

    for (const char *c = name; *c; c++) {
        depth += (*c == '<' || *c == '(') - (*c == '>' || *c == ')');
        last = depth == 0 && c[0] == ':' && c[1] == ':' ? c + 2 : last;
    }
    const char *anonymous = strstr(name, "(anonymous namespace)::");
    return skip_prefix(last, "operator()") || (anonymous && anonymous < last) ? last : name;
}

void append_lasting_name(Buffer *output, const char *name, bool is_native)
{
    const char *kept = name = is_native ? without_local_scope(name) : name;

    while (*name && !(is_native && is_native_suffix(name))) {
        const char *end = skip_serial_number(name);

        if (!end) {
            name++;
            continue;
        }
        buffer_append(output, kept, (size_t)(name - kept));
        name = kept = end;
    }
    buffer_append(output, kept, (size_t)(name - kept));
}
