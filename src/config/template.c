#include "config/template.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

#define BLANKS " \t\r\n"
#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
    MAX_TEMPLATE_BYTES = 1024
};

static const char *const variable_names[VARIABLE_COUNT] = {
    [VARIABLE_COMM] = "Comm",
    [VARIABLE_PROGRAM] = "Program",
    [VARIABLE_EXE_BASE] = "ExeBase",
    [VARIABLE_EXE_FULL] = "ExeFull",
    [VARIABLE_USERNAME] = "Username",
    [VARIABLE_PID] = "PID",
    [VARIABLE_START_TIME] = "StartTime",
    [VARIABLE_CGROUPS] = "Cgroups",
    [VARIABLE_MATCHES] = "Matches",
};

void template_done(Template *template)
{
    for (size_t i = 0; i < template->count; i++)
        free(template->pieces[i].text);
    free(template->pieces);
}

static int add_piece(Template *template, Variable variable, const char *text, size_t length, Error *error)
{
    char *copy = text ? strndup(text, length) : NULL;

    if ((text && !copy) || array_reserve(&template->pieces, &template->capacity, template->count + 1,
                                         sizeof(TemplatePiece)) < 0) {
        free(copy);
        return error_set(error, -ENOMEM, "out of memory");
    }
    template->pieces[template->count++] = (TemplatePiece){ variable, copy };
    return 0;
}

static int refuse(const char *action, const char *construct, Error *error)
{
    size_t length = construct[0] == '|' ? 1 + strspn(construct + 1, BLANKS) : 0;

    length += strcspn(construct + length, BLANKS);
    return error_set(error, -EINVAL,
                     "\"%.*s\" in {{%.80s}} is not supported: a name can only substitute variables",
                     (int)MIN(length, 80), construct, action);
}

/* Reads ".Name" and moves the cursor past it. */
static int parse_variable(const char **cursor, Error *error)
{
    char name[64];
    size_t length = strspn(*cursor + 1, WORD);

    snprintf(name, sizeof name, "%.*s", (int)MIN(length, sizeof name - 1), *cursor + 1);
    *cursor += 1 + length;
    for (Variable variable = VARIABLE_COMM; variable < VARIABLE_COUNT; variable++)
        if (streq(name, variable_names[variable]))
            return (int)variable;
    return error_set(error, -EINVAL,
                     "unknown variable \".%s\" (there are .Comm, .Program, .ExeBase, .ExeFull, .Username, "
                     ".PID, .StartTime, "
                     ".Cgroups and .Matches)",
                     name);
}

/* One of: .Name   .Matches.key   index .Matches "key"   index .Cgroups 0 */
static int parse_action(Template *template, const char *action, Error *error)
{
    const char *indexed = skip_prefix(action, "index "), *key = NULL;
    const char *cursor = indexed ? indexed + strspn(indexed, BLANKS) : action;
    size_t key_length = 0;

    if (*cursor != '.')
        return refuse(action, cursor, error);
    int variable = parse_variable(&cursor, error);
    if (variable < 0)
        return variable;

    if (indexed)
        cursor += strspn(cursor, BLANKS);
    if (variable == VARIABLE_MATCHES && *cursor == (indexed ? '"' : '.')) {
        key = cursor + 1;
        key_length = strspn(key, WORD);
        if (indexed ? key[key_length] != '"' : key_length == 0)
            return refuse(action, cursor, error);
        cursor = key + key_length + (indexed != NULL);
    } else if (variable == VARIABLE_CGROUPS && indexed) {
        key = cursor;
        cursor += key_length = strspn(key, "0123456789");
    }
    if (indexed && (!key || key == cursor))
        return refuse(action, action, error);
    if (*cursor)
        return refuse(action, strchr(cursor, '|') ? strchr(cursor, '|') : cursor + strspn(cursor, BLANKS),
                      error);
    return add_piece(template, variable, key, key_length, error);
}

int key_parse_template(UNUSED const Key *key, const char *source, void *target, Error *error)
{
    char copy[MAX_TEMPLATE_BYTES + 1];

    if ((size_t)snprintf(copy, sizeof copy, "%s", source) >= sizeof copy)
        return error_set(error, -E2BIG, "longer than %d bytes", MAX_TEMPLATE_BYTES);

    for (char *text = copy; *text;) {
        char *open = strstr(text, "{{"), *close = open ? strstr(open + 2, "}}") : NULL;
        size_t length = open ? (size_t)(open - text) : strlen(text);
        int r = 0;

        if (open && !close)
            return error_set(error, -EINVAL, "\"{{\" is never closed in \"%.80s\"", source);
        /* "{{- " and " -}}" swallow the blanks beside them. */
        bool trim_before = open && skip_prefix(open, "{{- "),
             trim_after = open && skip_prefix(close - 2, " -");
        while (trim_before && length > 0 && strchr(BLANKS, text[length - 1]))
            length--;
        if (length > 0)
            r = add_piece(target, VARIABLE_TEXT, text, length, error);
        if (r < 0 || !open)
            return r;

        close[-trim_after] = '\0';
        if ((r = parse_action(target, text_trim(open + 2 + trim_before), error)) < 0)
            return r;
        text = close + 2 + (trim_after ? strspn(close + 2, BLANKS) : 0);
    }
    return 0;
}

bool template_uses(const Template *template, Variable variable)
{
    for (size_t i = 0; i < template->count; i++)
        if (template->pieces[i].variable == variable)
            return true;
    return false;
}

const char *template_fixed_text(const Template *template)
{
    return template->count == 1 && template->pieces[0].variable == VARIABLE_TEXT ? template->pieces[0].text
                                                                                 : NULL;
}

int template_check_captures(const Template *template, const Captures *captures, Error *error)
{
    for (size_t i = 0; i < template->count; i++) {
        const TemplatePiece *piece = &template->pieces[i];
        if (piece->variable == VARIABLE_MATCHES && piece->text && !captures_find(captures, piece->text))
            return error_set(error, -EINVAL,
                             "name uses .Matches.%.80s, but no cmdline of this rule has (?P<%.80s>...)",
                             piece->text, piece->text);
    }
    return 0;
}

/* The next three write what Go prints for a time, a slice and a map, so that names equal process-exporter's.
 */

static void expand_time(double unix_time, Buffer *output)
{
    long long hundredths = llround(unix_time * 100);
    time_t seconds = hundredths / 100;
    char text[64] = "";
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts);
    buffer_append_text(output, text);
    if (hundredths % 10 != 0)
        buffer_printf(output, ".%02lld", hundredths % 100);
    else if (hundredths % 100 != 0)
        buffer_printf(output, ".%lld", hundredths % 100 / 10);
    buffer_append_text(output, " +0000 UTC");
}

static void expand_cgroups(const char *paths, const char *key, Buffer *output)
{
    uint64_t wanted = UINT64_MAX;

    if (key)
        parse_unsigned(key, UINT64_MAX, &wanted);
    else
        buffer_append_text(output, "[");
    for (uint64_t index = 0; *paths; index++) {
        size_t length = strcspn(paths, "\n");
        if (!key || index == wanted)
            buffer_printf(output, "%s%.*s", !key && index > 0 ? " " : "", (int)length, paths);
        paths += length + (paths[length] != '\0');
    }
    if (!key)
        buffer_append_text(output, "]");
}

static void expand_matches(const Captures *captures, const char *key, Buffer *output)
{
    if (!key)
        buffer_append_text(output, "map[");
    for (size_t i = 0; i < captures->count; i++) {
        const Capture *capture = &captures->items[i];
        if (!key)
            buffer_printf(output, "%s%s:", i > 0 ? " " : "", capture->name);
        if (!key || streq(key, capture->name))
            buffer_append(output, capture->text, capture->length);
    }
    if (!key)
        buffer_append_text(output, "]");
}

void template_expand(const Template *template, const ProcessFacts *facts, const Captures *captures,
                     Buffer *output)
{
    for (size_t i = 0; i < template->count; i++) {
        const TemplatePiece *piece = &template->pieces[i];

        switch (piece->variable) {
        case VARIABLE_PROGRAM:
            buffer_append_text(output, facts->program);
            break;
        case VARIABLE_COMM:
            buffer_append_text(output, facts->comm);
            break;
        case VARIABLE_EXE_BASE:
            buffer_append_text(output, facts->exe[0] ? path_last_component(facts->exe) : facts->comm);
            break;
        case VARIABLE_EXE_FULL:
            buffer_append_text(output, facts->exe[0] ? facts->exe : facts->comm);
            break;
        case VARIABLE_USERNAME:
            buffer_append_text(output, facts->user);
            break;
        case VARIABLE_PID:
            buffer_printf(output, "%d", facts->pid);
            break;
        case VARIABLE_START_TIME:
            expand_time(facts->start_unix_time, output);
            break;
        case VARIABLE_CGROUPS:
            expand_cgroups(facts->cgroups, piece->text, output);
            break;
        case VARIABLE_MATCHES:
            expand_matches(captures, piece->text, output);
            break;
        default:
            buffer_append_text(output, piece->text);
        }
    }
}
