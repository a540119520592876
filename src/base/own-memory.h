/* What the daemon and its helper ask of the allocator and the kernel for their memory. For the main thread.
 */
#pragma once

#include <stdbool.h>

/* Comes first. */
void own_memory_tune(void);

/* Locks the daemon's pages as it touches them, if it may lock any amount, as under its unit. */
void own_memory_lock(void);

bool own_memory_is_locked(void);

/* Returns free pages from all over the heap. Left to itself, the allocator returns only its top. */
void own_memory_trim(void);

/* For work that leaves much of the heap free. However often it is done, there is one trim for each poll. */
void own_memory_trim_soon(void);

/* Trims if that has been asked for, and now and then in any case. */
void own_memory_end_poll(void);
