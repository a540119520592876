/* The user on whose behalf files are opened. A process names its own modules, and may lie, so only what that
 * user could read is read. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
    OWNER_MAX_GROUPS = 128
}; /* further groups grant nothing */

typedef struct Owner {
    uid_t uid;
    size_t group_count;
    gid_t groups[OWNER_MAX_GROUPS];
} Owner;

/* Owns no file and is in no group. */
#define OWNER_STRANGER ((Owner){ .uid = (uid_t)-1 })

/* The real user and the groups of the process whose /proc/PID/root is `root_path`, or a stranger. */
Owner owner_of_process(const char *root_path);

/* Likewise from the path of its status file. */
Owner owner_from_status(int directory_fd, const char *path);

/* `permission` is S_IROTH or S_IXOTH. `fd` may be an O_PATH descriptor. */
bool owner_may(const Owner *owner, int fd, mode_t permission);
