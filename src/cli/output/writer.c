#include "cli/output/writer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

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

ShortText format_local_time(double seconds, bool with_date)
{
    bool plausible = seconds >= 0 && seconds <= UINT32_MAX;
    time_t whole = plausible ? (time_t)(int64_t)seconds : 0;
    struct tm local;
    ShortText result;

    if (!plausible || !localtime_r(&whole, &local) ||
        !strftime(result.text, sizeof result.text, with_date ? "%F %T" : "%T", &local))
        return (ShortText){ "-" };
    return result;
}

void append_printable(Buffer *output, const char *text)
{
    char printable[CELL_SIZE];

    text_make_printable(printable, sizeof printable, text);
    buffer_append_text(output, printable);
}
