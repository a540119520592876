#include "http/openapi.h"

#include <stdio.h>

#include "base/cjson.h"
#include "http/assets.h"
#include "model/kinds.h"
#include "model/subject.h"

#define MARKER "x-fields-of"

/* The functions here return false when out of memory. cJSON's own take NULL for an object, and fail. */

static bool append_text(cJSON *array, const char *text)
{
    return array && cJSON_AddItemToArray(array, cJSON_CreateString(text));
}

/* A word's help is about its metric, which is a number. */
static bool describe_word(cJSON *schema, FieldId id)
{
    cJSON *words = cJSON_AddArrayToObject(schema, "enum");
    char help[256];

    /* Past the last word, field_word() gives the first. */
    for (int value = 0; value == 0 || !streq(field_word(id, value), field_word(id, 0)); value++)
        if (!append_text(words, field_word(id, value)))
            return false;
    snprintf(help, sizeof help, "Its metric, %s, is %s", field_metric_name(id), fields[id].help);
    return cJSON_AddStringToObject(schema, "type", "string") &&
           cJSON_AddStringToObject(schema, "description", help);
}

static bool describe_figure(cJSON *schema, FieldId id)
{
    cJSON *types = cJSON_AddArrayToObject(schema, "type");

    return append_text(types, field_decimals(id) > 0 ? "number" : "integer") && append_text(types, "null") &&
           cJSON_AddStringToObject(schema, "description", fields[id].help);
}

static bool add_field_schemas(cJSON *schemas)
{
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        cJSON *schema = cJSON_AddObjectToObject(schemas, fields[id].name);

        if (!(fields[id].unit == UNIT_WORD ? describe_word(schema, id) : describe_figure(schema, id)))
            return false;
    }
    return true;
}

static bool add_properties(cJSON *schema, SubjectKind kind, const cJSON *room)
{
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    char reference[128];

    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        if (!field_applies(id, kind) || member(room, fields[id].name))
            continue;
        snprintf(reference, sizeof reference, "#/components/schemas/%s", fields[id].name);
        if (!cJSON_AddStringToObject(cJSON_AddObjectToObject(properties, fields[id].name), "$ref", reference))
            return false;
    }
    return true;
}

static bool add_sort_keys(cJSON *schema, SubjectKind kind)
{
    const char *const *labels = subject_types[kind]->label_names;
    cJSON *keys = cJSON_AddArrayToObject(schema, "enum");

    for (size_t i = 0; i < MAX_LABELS && labels[i]; i++)
        if (!append_text(keys, labels[i]))
            return false;
    for (FieldId id = 0; id < FIELD_COUNT; id++)
        if (field_applies(id, kind) && !append_text(keys, fields[id].name))
            return false;
    return true;
}

static bool expand_marker(cJSON *schema, const cJSON *room)
{
    const char *name = member_text(schema, MARKER);
    const char *type = member_text(schema, "type");
    int kind = name && type ? subject_kind_from_name(name) : -1;

    if (kind < 0)
        return true;
    cJSON_DeleteItemFromObjectCaseSensitive(schema, MARKER);
    return streq(type, "string") ? add_sort_keys(schema, kind) : add_properties(schema, kind, room);
}

static bool require_properties(cJSON *schema)
{
    const cJSON *properties = member(schema, "properties"), *property;

    if (!properties || member(schema, "required"))
        return true;
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    cJSON_ArrayForEach (property, properties)
        if (!append_text(required, property->string))
            return false;
    return true;
}

static bool complete(cJSON *node, const cJSON *room)
{
    cJSON *child;

    cJSON_ArrayForEach (child, node)
        if (!complete(child, room))
            return false;
    return expand_marker(node, room) && require_properties(node);
}

Outcome openapi_reply(Connection *connection)
{
    CLEANUP(buffer_done) Buffer body = { 0 };

    if (asset_unpack(asset_find("openapi.json"), &body) < 0)
        return MHD_NO;

    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_ParseWithLength(body.data, body.length);
    cJSON *schemas = member(member(root, "components"), "schemas");
    if (!cJSON_AddStringToObject(member(root, "info"), "version", PACKAGE_VERSION) ||
        !add_field_schemas(schemas) || !complete(root, member(member(schemas, "Room"), "properties")))
        return MHD_NO;

    CLEANUP(freep) char *text = cJSON_PrintUnformatted(root);
    if (!text)
        return MHD_NO;
    buffer_clear(&body);
    buffer_append_text(&body, text);
    return reply_json(connection, &body);
}
