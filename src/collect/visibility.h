/* What a /proc mount lets us see. */
#pragma once

#include <stdbool.h>

/* Whether hidepid keeps other users' processes from us. They would otherwise just seem not to exist. */
bool procfs_hides_processes(int procfs_fd);

/* Whether this is a real /proc of our own PID namespace. */
bool procfs_is_ours(int procfs_fd);
