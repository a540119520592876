/* Takes functions out of the agent's own table of dynamic symbols.
 *
 * The agent comes first in every look-up. If it offered a function that the process otherwise lacks, such as
 * operator new in a C program, then a library that is opened later would get the agent's in place of its own,
 * and one allocator would free the other's blocks. */
#pragma once

#include "agent/common/loaded.h"

typedef struct Exports {
    Loaded own;
    size_t count;   /* of its symbols */
    bool is_linked; /* by some object, and not only preloaded */
    LoadedWriter writer;
} Exports;

/* Only the first caller can withdraw anything. */
void exports_begin(Exports *exports);
void exports_end(Exports *exports);

/* Returns the definition that comes after the agent's. If there is none, it withdraws the agent's too, unless
 * an object was linked against that. References that the loader has bound already stay bound. */
void *exports_match(Exports *exports, const char *symbol);
