/* Takes functions out of the agent's own table of dynamic symbols.
 *
 * The agent comes first in every look-up. If it offered a function that the process otherwise lacks, such as
 * operator new in a C program, then a library that is opened later would get the agent's in place of its own,
 * and one allocator would free the other's blocks. */
#pragma once

#include <link.h>
#include <stddef.h>

typedef struct SymbolTable {
    ElfW(Sym) * symbols;
    size_t count;
    const char *names;
} SymbolTable;

/* Makes the agent's table writable. Only the first caller gets it; any other gets an empty one. */
SymbolTable exports_begin(void);
void exports_end(const SymbolTable *exports);

/* Returns the definition that comes after the agent's. If there is none, it withdraws the agent's too, unless
 * an object was linked against that. References that the loader has bound already stay bound. */
void *exports_match(const SymbolTable *exports, const char *symbol);
