/* Finds a loaded object in glibc's own list, for a glibc that lacks _dl_find_object(). It takes no lock.
 * dl_iterate_phdr() takes one that a forked child can find held for ever, and that a thread can hold while it
 * waits for the one that allocates. */
#pragma once

#include "unwind.h"

/* Learns the list's layout from a shared library in it. If that fails, do not search. */
bool unwind_link_map_init(const UnwindObject *known);

/* The object's start and end are those of the segment that holds the address. False if there is none. */
bool unwind_link_map_search(uintptr_t address, UnwindObject *ret_object);
