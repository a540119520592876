/* Whether a process is dying, and of what. Its exit status would need privilege, but a SIGKILL shows as
 * pending to anyone, from when it is sent until the parent has reaped the process. */
#pragma once

#include "procfs/process.h"

#define ANY_START UINT64_MAX

typedef enum Fate {
    FATE_SPARED, /* it lives, has ended otherwise, or cannot be read */
    FATE_KILLED,
    FATE_GONE,
} Fate;

bool proc_status_shows_kill(const char *text);

/* `ret_comm` may be NULL, and is set for FATE_KILLED. */
Fate proc_fate(int procfs_fd, pid_t pid, uint64_t start_ticks, char ret_comm[COMM_SIZE]);

/* Whether it is seen to have memory yet to give up. Unlike stat and status, this takes no hold of that. */
bool proc_still_has_memory(int procfs_fd, pid_t pid);

/* Whether it is a real /proc of the first PID namespace, whose PIDs are those in the kernel's log. */
bool procfs_is_of_host(int procfs_fd);
