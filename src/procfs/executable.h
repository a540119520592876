/* The program file of a process. `directory_fd` is its folder in /proc. These may hang, as in slow.h. */
#pragma once

#include <stdint.h>

#include "procfs/elf.h"

/* Without the " (deleted)" that the kernel may add. */
int proc_executable_path(int directory_fd, char ret[static PATH_MAX]);

/* For reading, with no more than the rights of the process's user. */
int proc_executable_open(int directory_fd);

/* One of the values that the kernel gave the process at its start, such as AT_ENTRY; or 0. */
uint64_t proc_start_value(int directory_fd, uint64_t type);

/* `file_fd` is the program, or negative. The kind is PROGRAM_SET_ID if the kernel has told the loader so: a
 * mode bit alone means nothing on a mount with nosuid, or to root. Returns whether the program is known. */
bool proc_executable_describe(int directory_fd, int file_fd, ElfProgram *ret);
