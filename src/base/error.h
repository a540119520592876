/* A sentence for the user, filled in where the cause is known and printed at the top of the call chain. */
#pragma once

#include "base/macros.h"

typedef struct Error {
    char message[512];
} Error;

/* Both return `code`, a negative errno, so that a caller can write `return error_set(...)`. */
int error_set(Error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
int error_prefix(Error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
