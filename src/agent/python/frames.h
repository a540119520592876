/* Reads the calling thread's Python frames, with or without the GIL. Python's own functions for that
 * allocate, which could start a collection inside the allocator. */
#pragma once

#include "agent/common/recorder.h"

typedef struct NativeStack {
    const uintptr_t *addresses; /* return addresses, innermost first */
    size_t depth;
    bool is_whole;
    bool is_of_object; /* which the interpreter's own C functions say nothing about */
} NativeStack;

/* From the innermost outwards. Each is a named frame, or else one of the native return addresses. */
typedef struct MixedStack {
    uint64_t frames[TABLE_MAX_DEPTH];
    size_t depth;
    bool is_cut;
    bool lacks_room; /* in the table, for a name */
} MixedStack;

/* Puts Python's frames in the place of the interpreter's. Returns false if the thread runs no Python code. */
bool python_mix_stack(Table *table, const NativeStack *native, MixedStack *ret);

/* Call before memory that frames were in is unmapped. */
void python_await_readers(void);
