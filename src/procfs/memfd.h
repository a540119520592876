/* Opens the memfds that another process has mapped, through /proc/PID/map_files. That takes its mmap lock, so
 * never call this on the event loop. Errors are as in process.h. */
#pragma once

#include "procfs/slow.h"

/* All memfds and all shared anonymous memory are on one device, where nobody can make any other file. */
int memfd_device(dev_t *ret);

/* Returns 1 if the process has a shared and writable mapping of a memfd with this name, and 0 if not. */
int proc_maps_memfd(int procfs_fd, const ProcIdentity *identity, const char *name);

/* Opens up to `max` of those that the process may write and did not get from its parent, and returns how
 * many.
 */
int proc_memfds_open(int procfs_fd, const ProcIdentity *identity, const char *name, int *ret_fds, size_t max);
