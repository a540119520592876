/* Who may speak for a process, and which files it would reach. Takes no mmap lock. */
#pragma once

#include <sys/stat.h>

#include "procfs/slow.h"

/* Whether the text of a uid_map makes this user root inside. */
bool uid_map_has_root(const char *text, uid_t uid);

/* Whether the user is the process's own at this moment, or root of its user namespace, from whom it may have
 * stepped down. Root of the daemon's namespace is the caller's to judge. False if that cannot be read. */
bool proc_is_under_user(int procfs_fd, const ProcIdentity *identity, uid_t uid);

/* Finds a file as the process would, from its root or its working directory. That may hang on a file system,
 * so never call this on the event loop. */
int proc_open_path(int directory_fd, const char *path); /* with O_PATH */
int proc_stat_path(int directory_fd, const char *path, struct stat *ret);
