/* Redirects a call in a class file. The new instruction is as long as the old, so nothing else moves. No I/O.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A virtual method, and the static one of the same name that is to take the receiver as its first argument.
 */
typedef struct Redirection {
    const char *owner; /* such as "jdk/internal/misc/Unsafe" */
    const char *name;
    const char *new_owner;
    const char *new_descriptor;
} Redirection;

enum {
    REDIRECTION_MAX_BYTES = 512 /* by which a class grows */
};

/* Changes the class in place, and returns its new length. Returns 0 and leaves it as it was, unless it has
 * exactly one such call. */
size_t class_file_redirect(uint8_t *bytes, size_t length, const Redirection *redirection);
