/* A sentence for the user, filled in where the cause is known and printed at the top of the call chain. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/macros.h"

typedef struct Error {
    char message[512];
} Error;

/* Both return `code`, a negative errno, so that a caller can write `return error_set(...)`. */
int error_set(Error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
int error_prefix(Error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether a negative errno tells of the daemon's own lack of memory or descriptors. That says nothing of the
 * process or file in hand, so the work is tried again. */
static inline bool error_is_shortage(int error)
{
    return error == -ENOMEM || error == -EMFILE || error == -ENFILE;
}
