/* What a /proc mount lets us see. */
#pragma once

#include "procfs/hidepid.h"

/* How this mount itself is set, whomever that affects. */
Hidepid procfs_hidepid(int procfs_fd);

/* Whether hidepid keeps other users' processes from us. They would otherwise just seem not to exist. */
bool procfs_hides_processes(int procfs_fd);

/* Whether this is a real /proc of our own PID namespace. */
bool procfs_is_ours(int procfs_fd);

/* Whether something is mounted over a part of /proc, apart from /proc/sys. */
bool procfs_is_overlaid(int procfs_fd);
