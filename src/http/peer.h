/* Which user is at the other end of a connection. Errors are negative errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Of a Unix socket, or of a TCP connection within this host. Gives UID_UNKNOWN where the kernel does not say.
 * Fails only for a shortage. */
int peer_user(int fd, uid_t *ret);

/* Whether the process that connected to a Unix socket was in this group. False for TCP, which keeps no
 * groups. */
bool peer_has_group(int fd, gid_t group);
