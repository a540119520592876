/* The kinds of limit that a subject can run into. */
#pragma once

#include <stdbool.h>
#include <string.h>

typedef enum LimitKind {
    LIMIT_UNKNOWN,
    LIMIT_HOST,
    LIMIT_CGROUP,
    LIMIT_ADDRESS_SPACE,
    LIMIT_DATA,
    LIMIT_POOL,
    LIMIT_COMMIT, /* the host's, under strict overcommit */
} LimitKind;

static inline bool limit_is_of_host(LimitKind kind)
{
    return kind == LIMIT_HOST || kind == LIMIT_COMMIT;
}

/* NULL for LIMIT_UNKNOWN. */
static inline const char *limit_kind_name(LimitKind kind)
{
    static const char *const names[] = {
        [LIMIT_HOST] = "host",        [LIMIT_CGROUP] = "cgroup", [LIMIT_ADDRESS_SPACE] = "rlimit_as",
        [LIMIT_DATA] = "rlimit_data", [LIMIT_POOL] = "pool",     [LIMIT_COMMIT] = "commit",
    };

    return names[kind];
}

/* For a sentence, in which "limit" follows. Any other name, such as a pool's, stays as it is. */
static inline const char *limit_name_in_words(const char *name)
{
    return strcmp(name, limit_kind_name(LIMIT_ADDRESS_SPACE)) == 0 ? "address-space"
           : strcmp(name, limit_kind_name(LIMIT_DATA)) == 0        ? "data"
                                                                   : name;
}
