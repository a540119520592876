#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

int error_set(Error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return code;
}

int error_prefix(Error *error, int code, const char *format, ...)
{
    Error cause = *error, prefix;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(prefix.message, sizeof prefix.message, format, arguments);
    va_end(arguments);
    return error_set(error, code, "%s%s", prefix.message, cause.message);
}
