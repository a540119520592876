#include "procfs/program.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

typedef struct Arguments {
    const char *next;
    const char *end;
} Arguments;

/* How an interpreter reads its options. Lists of words have a space before and after each. */
typedef struct Syntax {
    const char *names;      /* without a version */
    const char *plain;      /* letters that take no value */
    const char *valued;     /* letters that take the rest of the argument, or else the next */
    const char *attached;   /* letters that take only the rest */
    const char *naming;     /* letters whose value is the program */
    const char *long_plain; /* likewise; one that is in neither list may or may not take the next argument */
    const char *long_valued;
    const char *long_final; /* after these there is no script, as after a letter that is not listed */
    const char *suffixes;
} Syntax;

static const Syntax interpreters[] = {
    { " python pypy ", "bBdEiIOPqRsStuvx3", "WXQ", "", "m", "", " --check-hash-based-pycs ", "", " .py " },
    { " node nodejs ", "i", "rC", "", "",
      " --inspect --inspect-brk --expose-gc --enable-source-maps --no-warnings --no-deprecation --watch "
      "--trace-warnings --preserve-symlinks ",
      " --require --import --loader --experimental-loader --conditions --env-file --title --inspect-port ",
      " --eval --print --run --test ", " .js .mjs .cjs .ts .mts " },
    { " ruby ", "adlnpsSvwy", "CEIrX", "0FiKTWx", "", " --jit --yjit --verbose --disable-gems ",
      " --enable --disable --encoding ", "", " .rb " },
    { " perl ", "acfglnpsStTuUwWX0123456789", "I", "CdDFimMx", "", "", "", "", " .pl " },
    { " php ", "CeHnq", "cdz", "", "fF", " --no-php-ini ", " --define --php-ini ",
      " --run --process-begin --process-code --process-end --server ", " .php .phar " },
};

static bool lists(const char *list, const char *word, size_t length)
{
    for (const char *space = list; (space = strchr(space, ' ')) && space[1]; space++)
        if (strcspn(space + 1, " ") == length && memcmp(space + 1, word, length) == 0)
            return true;
    return false;
}

static bool lists_word(const char *list, const char *word)
{
    return lists(list, word, strlen(word));
}

/* "python3.13t" is python; "python3 worker" and "php-fpm8.2" are nothing. */
static const Syntax *syntax_of(const char *name)
{
    size_t length = strcspn(name, "0123456789");
    const char *rest = name + length + strspn(name + length, "0123456789.");

    for (size_t i = 0; i < ARRAY_SIZE(interpreters) && (!rest[0] || streq(rest, "t")); i++)
        if (lists(interpreters[i].names, name, length))
            return &interpreters[i];
    return NULL;
}

bool program_is_in_arguments(const char *comm)
{
    /* Newer releases of Node.js name their main thread. */
    return lists_word(" java MainThread node-MainThread ", comm) || syntax_of(comm);
}

/* NULL after the last. */
static const char *take(Arguments *arguments)
{
    const char *argument = arguments->next;

    if (argument >= arguments->end)
        return NULL;
    arguments->next += strlen(argument) + 1;
    return argument;
}

static bool has_suffix(const char *path, const char *suffixes)
{
    const char *dot = path ? strrchr(path, '.') : NULL;

    return dot && lists_word(suffixes, dot);
}

/* Reads an argument such as "-uWignore". Returns false if that settles it, with the program or NULL. */
static bool skip_letters(const Syntax *syntax, const char *letter, Arguments *arguments, const char **program)
{
    letter += strspn(letter, syntax->plain);
    if (!*letter || strchr(syntax->attached, *letter))
        return true;

    const char *value = letter[1] ? letter + 1 : take(arguments);
    *program = strchr(syntax->naming, *letter) ? value : NULL;
    return strchr(syntax->valued, *letter);
}

static const char *find_script(const Syntax *syntax, Arguments *arguments)
{
    const char *argument, *program = NULL;
    bool may_be_value = false;

    while ((argument = take(arguments)) && argument[0] == '-') {
        size_t length = strcspn(argument, "=");

        may_be_value = false;
        if (streq(argument, "--"))
            return has_suffix(argument = take(arguments), syntax->suffixes) ? argument : NULL;
        if (!argument[1] || lists(syntax->long_final, argument, length))
            return NULL;
        if (argument[1] != '-') {
            if (!skip_letters(syntax, argument + 1, arguments, &program))
                return program;
        } else if (lists_word(syntax->long_valued, argument)) {
            take(arguments);
        } else {
            may_be_value = !argument[length] && !lists_word(syntax->long_plain, argument);
        }
    }
    return may_be_value && !has_suffix(argument, syntax->suffixes) ? NULL : argument;
}

/* "org.example.Main" */
static bool is_qualified_class(const char *name)
{
    const char *last = strrchr(name, '.');

    return last && isupper((unsigned char)last[1]) &&
           name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.") == last + 1;
}

static const char *find_main_class(Arguments *arguments)
{
    static const char valued[] =
        " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --limit-modules "
        "--add-exports --add-opens --add-reads --patch-module --enable-native-access --source -d "
        "--describe-module ";
    const char *argument;
    bool after_file = false; /* which may have named the class, so that what follows is the program's own */

    while ((argument = take(arguments))) {
        if (streq(argument, "-jar")) {
            while ((argument = take(arguments)) && argument[0] == '-')
                if (lists_word(valued, argument))
                    take(arguments);
            return has_suffix(argument, " .jar .war ") || (argument && !after_file && argument[0] != '@')
                       ? argument
                       : NULL;
        }
        const char *module =
            lists_word(" -m --module ", argument) ? take(arguments) : skip_prefix(argument, "--module=");
        if (module)
            return !after_file || is_qualified_class(path_last_component(module)) ? module : NULL;
        if (lists_word(valued, argument))
            take(arguments);
        else if (argument[0] == '@')
            after_file = true;
        else if (argument[0] != '-')
            return !after_file || is_qualified_class(argument) ? argument : NULL;
    }
    return NULL;
}

bool program_from_arguments(const char *arguments, size_t length, char ret[static PROGRAM_SIZE])
{
    Arguments rest = { arguments, arguments + length };
    const char *runtime = path_last_component(take(&rest) ?: "");
    const Syntax *syntax = syntax_of(runtime);
    const char *path = syntax                   ? find_script(syntax, &rest)
                       : streq(runtime, "java") ? find_main_class(&rest)
                                                : NULL;
    const char *name = path ? path_last_component(path) : "";

    /* "node ." and "python3 /dev/fd/63" say nothing. */
    if (!path || !name[strspn(name, ".0123456789 ")] || streq(path, "/dev/stdin"))
        return false;
    text_make_valid(ret, PROGRAM_SIZE, name);
    return true;
}
