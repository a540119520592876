/* Starts a program without a shell, with the usual signals, in a process group of its own. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* The first argument is the program's path. `fds` become its descriptors from 0, and -1 stands for /dev/null.
 * Returns its PID or a negative errno. */
pid_t spawn_program(char *const *arguments, char *const *environment, const int *fds, size_t fd_count);
