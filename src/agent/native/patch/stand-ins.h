/* Stand-ins for an allocator's functions, for calls that the loader does not bind to the agent. Each calls
 * just the function that it replaces, so it is right wherever that was. */
#pragma once

#include "agent/common/loaded.h"

/* Beside the C library's allocator, a process may use one that comes before it. */
typedef enum AllocatorPlace {
    ALLOCATOR_FIRST,
    ALLOCATOR_LIBC,
    ALLOCATOR_PLACES,
} AllocatorPlace;

enum {
    MAX_STAND_INS = 48 /* for each */
};

typedef struct Swap {
    uintptr_t function;
    uintptr_t stand_in;
} Swap;

/* Prepares one for each function that the allocator defines, and returns how many. */
size_t stand_ins_prepare(AllocatorPlace place, const Loaded *allocator, Swap ret[static MAX_STAND_INS]);
