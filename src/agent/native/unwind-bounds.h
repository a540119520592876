/* Where the calling thread's own stack is, found without a system call. */
#pragma once

#include <stdint.h>

void unwind_bounds_init(void);

/* If `address` is on the stack that the thread started with, returns that stack's upper end: all from the
 * address to there can be read. Returns 0 for any other place, such as a fiber's or an alternate stack. */
uintptr_t unwind_bounds_stack_end(uintptr_t address);
