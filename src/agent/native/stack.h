/* Enters the calling thread's stack in the table, as modules and addresses within their files. A module is
 * known by its path and build ID and never by where it is loaded, so dlclose() needs no watching. */
#pragma once

#include "agent/common/recorder.h"

/* From the hash of a module's path and build ID to its place in the table. Start from zeros. */
typedef struct ModuleIndex {
    uint64_t entries[2 * TABLE_MAX_MODULES];
} ModuleIndex;

/* Call once. A relative path is taken to start from `folder`. Both strings must last. */
void stack_init(const char *program, const char *folder);

/* Makes the program module 0 of a new table. */
void stack_add_program(Table *table);

/* Beside the table's marks: it is for a Python object. */
enum {
    STACK_OF_OBJECT = TABLE_MARKS + 1
};

/* Leaves out the agent's frames and all that they called. May return RECORDER_FULL. */
uint32_t stack_find_site(Table *table, ModuleIndex *index, uint32_t marks);
