#include "config/pattern.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/buffer.h"
#include "base/log.h"

void string_list_done(StringList *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static int append(StringList *list, const char *text)
{
    if (array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(char *)) < 0 ||
        !(list->items[list->count] = strdup(text)))
        return -ENOMEM;
    list->count++;
    return 0;
}

int string_list_copy(const StringList *list, StringList *copy)
{
    *copy = (StringList){ .given = list->given };
    for (size_t i = 0; i < list->count; i++)
        if (append(copy, list->items[i]) < 0)
            return -ENOMEM;
    return 0;
}

bool string_list_contains(const StringList *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i], text))
            return true;
    return false;
}

/* A backslash is itself, since systemd writes "\x2d" in names. */
static bool pattern_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_NOESCAPE | FNM_LEADING_DIR) == 0;
}

bool string_list_matches(const StringList *patterns, const char *text)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_matches(patterns->items[i], text))
            return true;
    return false;
}

void key_begin_strings(void *list)
{
    ((StringList *)list)->given = true;
}

void warn_of_slips(const Key *key, const char *text, const char *stray_at_ends)
{
    static const char *const pasted[][2] = {
        { "\xc2\xa0", "a no-break space" },
        { "\xe2\x80\x8b", "a zero-width space" },
        { "\xe2\x80\x98", "a curly quote" },
        { "\xe2\x80\x9c", "a curly quote" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(pasted); i++)
        if (strstr(text, pasted[i][0]))
            log_warning("%s \"%.80s\" holds %s, and matches only what does too", key->name, text,
                        pasted[i][1]);
    if (text[0] && (strchr(stray_at_ends, text[0]) || strchr(stray_at_ends, text[strlen(text) - 1])))
        log_warning("%s \"%.80s\" starts or ends with white space, and matches only what does too", key->name,
                    text);
}

/* A space alone proves nothing, as in the names "npm start" and "/opt/My App/run". No unit has one. */
static bool looks_like_list(const Key *key, const char *text)
{
    bool is_path = text[0] == '/' || text[0] == '*';

    return strpbrk(text, ",;|") || (is_path && (strstr(text, " /") || strstr(text, " *"))) ||
           (streq(key->name, "unit") && strchr(text + strspn(text, " "), ' '));
}

int key_parse_string(const Key *key, const char *text, void *target, Error *error)
{
    StringList *list = target;

    if (strlen(text) > MAX_PATTERN_BYTES)
        return error_set(error, -E2BIG, "a value is longer than %d bytes", MAX_PATTERN_BYTES);
    warn_of_slips(key, text, " \t\n");
    if (looks_like_list(key, text))
        log_warning(
            "%s \"%.80s\" is one value, and matches only what has that whole name; write several as [a, b]",
            key->name, text);
    return append(list, text) < 0 ? error_set(error, -ENOMEM, "out of memory") : 0;
}

int key_parse_cgroup_pattern(const Key *key, const char *text, void *target, Error *error)
{
    StringList *list = target;

    if (text[0] != '/' && text[0] != '*')
        return error_set(error, -EINVAL,
                         "\"%.80s\" can match no cgroup: write a shell pattern that starts with / or *",
                         text);
    int r = key_parse_string(key, text, list, error);
    if (r < 0)
        return r;

    /* "/user.slice/" means "/user.slice", and "/" everything. */
    char *last = strchr(list->items[list->count - 1], '\0') - 1;
    if (*last == '/')
        *last = '\0';
    return 0;
}
