#include "cli/writer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

const Writer *writer_from_name(const char *name)
{
    static const Writer *const writers[] = { &table_writer, &json_writer, &csv_writer };

    for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
        if (streq(writers[i]->name, name))
            return writers[i];
    return NULL;
}

bool value_is_number(const cJSON *value)
{
    return cJSON_IsNumber(value) && isfinite(value->valuedouble);
}

void append_exact_number(Buffer *output, double value)
{
    char text[32];

    if (value == trunc(value)) {
        buffer_append_number(output, value, 0);
        return;
    }
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buffer_append_text(output, text);
}
