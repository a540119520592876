/* Opens the memfds that another process has mapped, through /proc/PID/map_files. That takes its mmap lock, so
 * never call this on the event loop. Errors are as in process.h. */
#pragma once

#include "procfs/slow.h"

typedef struct MemfdMapping {
    uint64_t start;
    uint64_t end;
    dev_t device;
    uint64_t inode;
} MemfdMapping;

/* Whether a line of maps shows a shared and writable mapping of a memfd with this name, or of a file that is
 * named to look like one. */
bool memfd_mapping_parse(const char *line, const char *name, MemfdMapping *ret);

/* Returns 1 if the process has such a mapping, and 0 if not. */
int proc_maps_memfd(int procfs_fd, const ProcIdentity *identity, const char *name);

/* Opens up to `max` of those that the process may write and did not get from its parent, and returns how
 * many.
 */
int proc_memfds_open(int procfs_fd, const ProcIdentity *identity, const char *name, int *ret_fds, size_t max);
