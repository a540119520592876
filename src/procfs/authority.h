/* Who may speak for a process. Takes no mmap lock. */
#pragma once

#include "procfs/slow.h"

/* Whether the text of a uid_map makes this user root inside. */
bool uid_map_has_root(const char *text, uid_t uid);

/* Whether the user is the process's own at this moment, or root of its user namespace, from whom it may have
 * stepped down. Root of the daemon's namespace is the caller's to judge. False if that cannot be read. */
bool proc_is_under_user(int procfs_fd, const ProcIdentity *identity, uid_t uid);
