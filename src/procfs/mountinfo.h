/* /proc/self/mountinfo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"

typedef struct Mount {
    dev_t device;
    const char *root; /* the part of the filesystem that is mounted */
    const char *point;
    const char *type;
    const char *options; /* of the filesystem, not of the mount */
} Mount;

/* The kernel allows 100,000 mounts, at about 300 bytes each on a container host. */
enum {
    MOUNTINFO_MAX_BYTES = 32 << 20
};

int mountinfo_read(int procfs_fd, Buffer *contents);

/* Parses the next well-formed line in place, and returns false after the last. */
bool mountinfo_next(char **cursor, Mount *ret);

static inline bool mount_is_in_memory(const Mount *mount)
{
    return streq(mount->type, "tmpfs") || streq(mount->type, "devtmpfs");
}

/* Whether a comma-separated list holds `name` or `name=VALUE`. */
bool options_contain(const char *options, const char *name);

/* Returns where the value of that option starts, or NULL. It ends at a comma, or with the list. */
const char *options_find(const char *options, const char *name);
