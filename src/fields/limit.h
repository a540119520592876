/* The kinds of limit that a subject can run into. */
#pragma once

typedef enum LimitKind {
    LIMIT_UNKNOWN,
    LIMIT_HOST,
    LIMIT_CGROUP,
    LIMIT_ADDRESS_SPACE,
    LIMIT_DATA,
    LIMIT_POOL,
} LimitKind;

/* NULL for LIMIT_UNKNOWN. */
static inline const char *limit_kind_name(LimitKind kind)
{
    static const char *const names[] = {
        [LIMIT_HOST] = "host",        [LIMIT_CGROUP] = "cgroup", [LIMIT_ADDRESS_SPACE] = "rlimit_as",
        [LIMIT_DATA] = "rlimit_data", [LIMIT_POOL] = "pool",
    };

    return names[kind];
}
