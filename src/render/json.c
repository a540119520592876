#include "render/json.h"

#include <math.h>

#include "base/text.h"

static void begin_value(Json *json, const char *key)
{
    if (json->needs_comma)
        buffer_append_text(json->output, ",");
    json->needs_comma = true;
    if (!key)
        return;
    buffer_append_text(json->output, "\"");
    buffer_append_text(json->output, key);
    buffer_append_text(json->output, "\":");
}

static void open_container(Json *json, const char *key, const char *bracket)
{
    begin_value(json, key);
    buffer_append_text(json->output, bracket);
    json->needs_comma = false;
}

static void close_container(Json *json, const char *bracket)
{
    buffer_append_text(json->output, bracket);
    json->needs_comma = true;
}

void json_open_object(Json *json, const char *key)
{
    open_container(json, key, "{");
}

void json_close_object(Json *json)
{
    close_container(json, "}");
}

void json_open_array(Json *json, const char *key)
{
    open_container(json, key, "[");
}

void json_close_array(Json *json)
{
    close_container(json, "]");
}

void json_string(Json *json, const char *key, const char *value)
{
    Buffer *output = json->output;

    begin_value(json, key);
    if (!value || !value[0]) {
        buffer_append_text(output, "null");
        return;
    }
    buffer_append_text(output, "\"");
    while (*value) {
        uint32_t code_point = 0xfffd;
        size_t length = utf8_decode(value, &code_point);

        /* All controls are escaped, since this text is often sent to a terminal by curl. */
        if (length == 0 || code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0))
            buffer_printf(output, "\\u%04x", code_point);
        else if (code_point == '"' || code_point == '\\')
            buffer_printf(output, "\\%c", *value);
        else
            buffer_append(output, value, length);
        value += MAX(length, 1);
    }
    buffer_append_text(output, "\"");
}

void json_number(Json *json, const char *key, double value, unsigned decimals)
{
    begin_value(json, key);
    if (isfinite(value))
        buffer_append_number(json->output, value, decimals);
    else
        buffer_append_text(json->output, "null");
}

void json_bool(Json *json, const char *key, bool value)
{
    begin_value(json, key);
    buffer_append_text(json->output, value ? "true" : "false");
}

void json_error_line(Buffer *output, const char *sentence)
{
    Json json = { .output = output };

    json_open_object(&json, NULL);
    json_string(&json, "error", sentence);
    json_close_object(&json);
    buffer_append_text(output, "\n");
}
