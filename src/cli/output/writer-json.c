/* The daemon's reply whole, on one line, with any keys that this program does not know. cJSON's printer is
 * not used: it rounds large numbers, and lets invalid UTF-8 and the C1 control characters through. */

#include "base/text.h"
#include "cli/output/writer.h"

enum {
    REPLACEMENT_CHARACTER = 0xfffd
};

/* Only ASCII is written, which no terminal can take for a command. */
static void write_string(Buffer *output, const char *text)
{
    buffer_append_text(output, "\"");
    while (*text) {
        uint32_t code_point = REPLACEMENT_CHARACTER;
        size_t length = utf8_decode(text, &code_point);

        if (code_point == '"' || code_point == '\\')
            buffer_printf(output, "\\%c", *text);
        else if (code_point >= ' ' && code_point <= '~')
            buffer_append(output, text, 1);
        else if (code_point <= 0xffff)
            buffer_printf(output, "\\u%04x", code_point);
        else
            buffer_printf(output, "\\u%04x\\u%04x", 0xd800 + ((code_point - 0x10000) >> 10),
                          0xdc00 + (code_point & 0x3ff));
        text += MAX(length, 1);
    }
    buffer_append_text(output, "\"");
}

/* The depth is bounded by cJSON's parser, at 1,000. */
static void write_value(Buffer *output, const cJSON *value)
{
    bool object = cJSON_IsObject(value);

    if (object || cJSON_IsArray(value)) {
        buffer_append_text(output, object ? "{" : "[");
        for (const cJSON *item = value->child; item; item = item->next) {
            if (object) {
                write_string(output, item->string);
                buffer_append_text(output, ":");
            }
            write_value(output, item);
            buffer_append_text(output, item->next ? "," : "");
        }
        buffer_append_text(output, object ? "}" : "]");
    } else if (cJSON_IsString(value)) {
        write_string(output, value->valuestring);
    } else if (value_is_number(value)) {
        append_exact_number(output, value->valuedouble);
    } else if (cJSON_IsBool(value)) {
        buffer_append_text(output, cJSON_IsTrue(value) ? "true" : "false");
    } else {
        buffer_append_text(output, "null");
    }
}

static void write_one(Buffer *output, UNUSED const Columns *columns, const cJSON *row)
{
    write_value(output, row);
    buffer_append_text(output, "\n");
}

static void write_list(Buffer *output, const Columns *columns, const cJSON *document,
                       UNUSED const cJSON *rows)
{
    write_one(output, columns, document);
}

static void write_next(Buffer *output, const Columns *columns, const cJSON *row, UNUSED bool first)
{
    write_one(output, columns, row);
}

const Writer json_writer = {
    .name = "json",
    .write_list = write_list,
    .write_one = write_one,
    .write_next = write_next,
};
