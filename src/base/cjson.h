/* Reading parsed JSON. Keys are case-sensitive, and `object` may be NULL or a value of any type. */
#pragma once

#include <cJSON.h>
#include <math.h>
#include <stdbool.h>

#include "base/macros.h"

DEFINE_CLEANUP(cJSON *, cJSON_Delete)

/* cJSON cuts a string or a key at "\u0000" without a word, so outside text must be checked first. */
static inline bool json_escapes_nul(const char *text)
{
    for (; (text = strchr(text, '\\')) && text[1]; text += 2)
        if (skip_prefix(text, "\\u0000"))
            return true;
    return false;
}

static inline cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NULL unless it is a string. */
static inline const char *member_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(member(object, key));
}

static inline const char *member_or_empty(const cJSON *object, const char *key)
{
    return member_text(object, key) ?: "";
}

/* NAN unless it is a number. */
static inline double member_number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(member(object, key));
}

/* 0 unless it is a finite number. */
static inline double member_or_zero(const cJSON *object, const char *key)
{
    double number = member_number(object, key);

    return isfinite(number) ? number : 0;
}

/* NAN unless it could be a size, a time or a count. */
static inline double member_figure(const cJSON *object, const char *key)
{
    double number = member_number(object, key);

    return number >= 0 && number <= 0x1p64 ? number : NAN;
}
