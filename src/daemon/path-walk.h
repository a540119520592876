/* Follows a path as root, on behalf of a user who may be able to change parts of it. */
#pragma once

#include <sys/types.h>

/* Returns an O_PATH descriptor, or -ELOOP at a link that the user could have put there; for user 0 all are
 * followed. Unless `folder_mode` is 0, missing folders are made: the last with that mode, others with 0755.
 */
int path_walk(const char *path, uid_t user, mode_t folder_mode);

/* Opens the very file that such a descriptor stands for. */
int path_reopen(int path_fd, int flags);
