/* The few macros and cleanup helpers that every module uses. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define UNUSED __attribute__((unused))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines destructorp(), for CLEANUP() on a pointer. */
#define DEFINE_CLEANUP(type, destructor) \
    static inline UNUSED void destructor##p(type *pointer) \
    { \
        if (*pointer) \
            destructor(*pointer); \
    }

/* Moves ownership out of a CLEANUP() variable. */
#define TAKE_POINTER(variable) \
    ({ \
        __typeof__(variable) taken_ = (variable); \
        (variable) = NULL; \
        taken_; \
    })
#define TAKE_FD(variable) \
    ({ \
        int taken_ = (variable); \
        (variable) = -1; \
        taken_; \
    })

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}

static inline void closep(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows the prefix, or NULL if the text does not start with it. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
