#include "config/schema.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"
#include "config/document.h"

/* Aliases can repeat a list many times over, so the file's size alone does not bound the work. */
enum {
    MAX_VALUES = 20000
};

typedef struct Reader {
    const char *name;
    yaml_document_t document;
    unsigned values;
    Error *error;
} Reader;

static int read_value(Reader *reader, const Key *key, const yaml_node_t *node, void *target);

int key_parse_bool(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)target = i % 2;
            return 0;
        }
    return error_set(error, -EINVAL, "\"%.80s\" is neither true nor false", text);
}

int key_parse_count(const Key *key, const char *text, void *target, Error *error)
{
    uint64_t value;

    if (parse_unsigned(text, (uint64_t)key->max, &value) < 0 || (double)value < key->min)
        return error_set(error, -EINVAL, "\"%.80s\" is not a whole number from %.0f to %.0f", text, key->min,
                         key->max);
    *(unsigned *)target = (unsigned)value;
    return 0;
}

int key_parse_decimal(const Key *key, const char *text, void *target, Error *error)
{
    double value;

    if (parse_decimal(text, &value) < 0 || value < key->min || value > key->max)
        return error_set(error, -EINVAL, "\"%.80s\" is not a number from %g to %g, written like 2.5", text,
                         key->min, key->max);
    *(double *)target = value;
    return 0;
}

int key_parse_size(const Key *key, const char *text, void *target, Error *error)
{
    double bytes;
    int r = parse_size(text, &bytes);

    if (r == -EINVAL)
        return error_set(error, r, "\"%.80s\" is not a size such as 512M, 1.5GiB or plain bytes", text);
    if (r < 0 || bytes < key->min || bytes > key->max)
        return error_set(error, -ERANGE, "%.80s is not between %s and %s", text, format_size(key->min).text,
                         format_size(key->max).text);
    *(double *)target = bytes;
    return 0;
}

int key_parse_duration(const Key *key, const char *text, void *target, Error *error)
{
    double seconds;
    int r = parse_duration(text, &seconds);

    if (r == -EINVAL)
        return error_set(error, r, "\"%.80s\" is not a duration such as 250ms, 5s, 10m, 1h or 2d", text);
    if (r < 0 || seconds < key->min || seconds > key->max)
        return error_set(error, -ERANGE, "%.80s is not between %s and %s", text,
                         format_duration(key->min).text, format_duration(key->max).text);
    *(double *)target = seconds;
    return 0;
}

static int locate(const Reader *reader, const yaml_node_t *node, int code)
{
    return error_prefix(reader->error, code, "%s:%zu: ", reader->name, node->start_mark.line + 1);
}

#define FAIL(reader, node, ...) locate(reader, node, error_set((reader)->error, -EINVAL, __VA_ARGS__))

static const char *scalar_of(const yaml_node_t *node)
{
    return (const char *)node->data.scalar.value;
}

static bool is_null(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (streq(scalar_of(node), "") || streq(scalar_of(node), "~") || streq(scalar_of(node), "null"));
}

static bool is_text(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && strlen(scalar_of(node)) == node->data.scalar.length;
}

static int read_scalar(Reader *reader, const Key *key, const yaml_node_t *node, void *target)
{
    if (node->type != YAML_SCALAR_NODE)
        return FAIL(reader, node,
                    "%s: expected a single value (quote text that holds \"{\", \"[\" or \": \")", key->name);
    if (is_null(node))
        return FAIL(reader, node, "%s: the value is missing", key->name);
    if (strlen(scalar_of(node)) != node->data.scalar.length)
        return FAIL(reader, node, "%s: the value holds a NUL character", key->name);

    int r = key->parse(key, scalar_of(node), target, reader->error);
    return r < 0 ? locate(reader, node, error_prefix(reader->error, r, "%s: ", key->name)) : 0;
}

static int refuse_key(Reader *reader, const Key *keys, const yaml_node_t *node)
{
    CLEANUP(buffer_done) Buffer known = { 0 };
    const char *name = scalar_of(node);

    if (streq(name, "<<"))
        return FAIL(reader, node, "merge keys (<<) are not supported; write the keys out");
    for (const Key *key = keys; key->name; key++) {
        if (text_resembles(name, key->name))
            return FAIL(reader, node, "unknown key \"%.80s\" (did you mean \"%s\"?)", name, key->name);
        buffer_printf(&known, "%s%s", key == keys ? "" : ", ", key->name);
    }
    return FAIL(reader, node, "unknown key \"%.80s\" (the keys here are %s)", name, buffer_text(&known));
}

/* The key that the message starts with, or else the whole mapping. */
static const yaml_node_t *culprit_in(Reader *reader, const yaml_node_t *mapping)
{
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *name = yaml_document_get_node(&reader->document, pair->key);
        if (skip_prefix(reader->error->message, scalar_of(name)))
            return name;
    }
    return mapping;
}

static int read_mapping(Reader *reader, const Key *parent, const yaml_node_t *node, void *target)
{
    uint64_t seen = 0;

    if (node->type != YAML_MAPPING_NODE)
        return FAIL(reader, node, "%s: expected \"key: value\" pairs, such as \"%s: ...\"", parent->name,
                    parent->keys->name);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *name = yaml_document_get_node(&reader->document, pair->key);
        const Key *key = parent->keys;

        if (!is_text(name))
            return FAIL(reader, name, "a key must be a plain word");
        while (key->name && !streq(key->name, scalar_of(name)))
            key++;
        if (!key->name)
            return refuse_key(reader, parent->keys, name);

        uint64_t bit = UINT64_C(1) << (key - parent->keys);
        if (seen & bit)
            return FAIL(reader, name, "duplicate key \"%s\"", key->name);
        seen |= bit;

        int r = read_value(reader, key, yaml_document_get_node(&reader->document, pair->value),
                           (char *)target + key->offset);
        if (r < 0)
            return r;
    }

    int r = parent->check ? parent->check(target, reader->error) : 0;
    return r < 0 ? locate(reader, culprit_in(reader, node), r) : 0;
}

static int read_pairs(Reader *reader, const Key *key, const yaml_node_t *node, void *target)
{
    if (node->type != YAML_MAPPING_NODE)
        return FAIL(reader, node, "%s: expected \"name: value\" pairs", key->name);

    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *name = yaml_document_get_node(&reader->document, pair->key),
                          *value = yaml_document_get_node(&reader->document, pair->value);

        if (!is_text(name) || !is_text(value))
            return FAIL(reader, name, "%s: expected a name and a single value", key->name);
        int r = key->pair(target, scalar_of(name), scalar_of(value), reader->error);
        if (r < 0)
            return locate(reader, name, error_prefix(reader->error, r, "%s: ", key->name));
    }
    return 0;
}

static bool is_empty(const yaml_node_t *node)
{
    return node->type == YAML_MAPPING_NODE ? node->data.mapping.pairs.start == node->data.mapping.pairs.top
           : node->type == YAML_SEQUENCE_NODE
               ? node->data.sequence.items.start == node->data.sequence.items.top
               : is_null(node);
}

static int read_item(Reader *reader, const Key *key, const yaml_node_t *node, void *target)
{
    if (++reader->values > MAX_VALUES)
        return FAIL(reader, node, "more than %d values", MAX_VALUES);
    if (key->parse)
        return read_scalar(reader, key, node, target);
    if (key->add && !(target = key->add(target)))
        return error_set(reader->error, -ENOMEM, "%s: out of memory", reader->name);
    return read_mapping(reader, key, node, target);
}

static int read_value(Reader *reader, const Key *key, const yaml_node_t *node, void *target)
{
    /* What is left when everything under a key has been commented out. */
    if (is_null(node) && (key->keys || key->pair || key->max_items > 0 || key->optional))
        return 0;
    if (key->refusal)
        return is_empty(node) ? 0 : FAIL(reader, node, "%s is not implemented: %s", key->name, key->refusal);
    if (key->pair)
        return read_pairs(reader, key, node, target);
    if (key->begin)
        key->begin(target);
    if (key->max_items == 0 || node->type != YAML_SEQUENCE_NODE)
        return read_item(reader, key, node, target);

    const yaml_node_item_t *first = node->data.sequence.items.start, *end = node->data.sequence.items.top;
    if ((size_t)(end - first) > key->max_items)
        return FAIL(reader, node, "%s: more than %zu entries", key->name, key->max_items);
    for (const yaml_node_item_t *item = first; item < end; item++) {
        int r = read_item(reader, key, yaml_document_get_node(&reader->document, *item), target);
        if (r < 0)
            return r;
    }
    return 0;
}

int schema_read(const Key *root, const char *name, const char *text, size_t length, void *target,
                Error *error)
{
    Reader reader = { .name = name, .error = error };
    int r = document_load(name, text, length, &reader.document, error);

    if (r < 0)
        return r;
    const yaml_node_t *node = yaml_document_get_root_node(&reader.document);
    if (node)
        r = read_value(&reader, root, node, target);
    yaml_document_delete(&reader.document);
    return r;
}
