#include "config/document.h"

#include <errno.h>
#include <stdbool.h>

#define NO_BREAK_SPACE "\xc2\xa0"

/* libyaml looks each alias up in a list, so many anchors would take minutes. */
enum {
    MAX_ANCHORS = 1000
};

static const char *advice_for(const yaml_parser_t *parser, const char *text, size_t length)
{
    if (parser->error == YAML_READER_ERROR)
        return " (save the file as UTF-8 text)";
    if (memmem(text, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return " (the file has no-break spaces, as pasted text often does; replace them with plain ones)";
    if (strstr(parser->problem, "unknown escape"))
        return " (put a regular expression in single quotes)";
    if (strstr(parser->problem, "cannot start any token") && memchr(text, '\t', length))
        return " (indent with spaces, not tabs)";
    if (memmem(text, length, "```", 3))
        return " (remove the ``` lines)";
    return "";
}

static int report(const yaml_parser_t *parser, const char *name, const char *text, size_t length,
                  Error *error)
{
    size_t line = parser->problem_mark.line + 1;

    if (!parser->problem)
        return error_set(error, -ENOMEM, "%s: out of memory", name);
    /* An encoding error has an offset but no line. */
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < MIN(parser->problem_offset, length); i++)
            line += text[i] == '\n';
    if (parser->context && parser->context_mark.line + 1 != line)
        return error_set(error, -EINVAL, "%s:%zu: %s, %s that starts on line %zu%s", name, line,
                         parser->problem, parser->context, parser->context_mark.line + 1,
                         advice_for(parser, text, length));
    return error_set(error, -EINVAL, "%s:%zu: %s%s", name, line, parser->problem,
                     advice_for(parser, text, length));
}

typedef struct Shape {
    unsigned depth;
    unsigned documents;
    unsigned anchors;
} Shape;

/* Returns what is wrong with the file as of this event, or NULL. */
static const char *shape_advance(Shape *shape, const yaml_event_t *event)
{
    bool blank = false;

    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        shape->documents++;
        return NULL;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        shape->depth--;
        return NULL;
    case YAML_MAPPING_START_EVENT:
        shape->depth++;
        shape->anchors += event->data.mapping_start.anchor != NULL;
        break;
    case YAML_SEQUENCE_START_EVENT:
        shape->depth++;
        shape->anchors += event->data.sequence_start.anchor != NULL;
        break;
    case YAML_SCALAR_EVENT:
        shape->anchors += event->data.scalar.anchor != NULL;
        blank = event->data.scalar.length == 0;
        break;
    default:
        return NULL;
    }
    if (shape->documents > 1 && !blank)
        return "a second document follows \"---\"; settings must be in one";
    if (shape->depth > DOCUMENT_MAX_DEPTH)
        return "nested more than 16 deep";
    return shape->anchors > MAX_ANCHORS ? "more than 1000 anchors" : NULL;
}

/* The loader has no limits of its own and is quadratic in depth, so the events are checked first. */
static int check_shape(yaml_parser_t *parser, const char *name, Error *error)
{
    Shape shape = { 0 };
    yaml_event_t event;

    while (yaml_parser_parse(parser, &event) && event.type != YAML_NO_EVENT) {
        const char *problem = shape_advance(&shape, &event);
        size_t line = event.start_mark.line + 1;

        yaml_event_delete(&event);
        if (problem)
            return error_set(error, -EINVAL, "%s:%zu: %s", name, line, problem);
    }
    return 0;
}

static int run_parser(const char *name, const char *text, size_t length, yaml_document_t *ret, Error *error)
{
    yaml_parser_t parser;
    int r = 0;

    if (!yaml_parser_initialize(&parser))
        return error_set(error, -ENOMEM, "%s: out of memory", name);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    if (ret)
        yaml_parser_load(&parser, ret);
    else
        r = check_shape(&parser, name, error);
    if (parser.error != YAML_NO_ERROR)
        r = report(&parser, name, text, length, error);
    yaml_parser_delete(&parser);
    return r;
}

int document_load(const char *name, const char *text, size_t length, yaml_document_t *ret, Error *error)
{
    int r = run_parser(name, text, length, NULL, error);

    return r < 0 ? r : run_parser(name, text, length, ret, error);
}
