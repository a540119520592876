/* Finds a module's symbol table and DWARF, in the binary or in separate debug files. Only files with the
 * expected build ID are used. What is opened stays open until the program ends. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/tree.h"

enum {
    MODULE_MAX_FILES = 16
};

typedef struct ModuleFile {
    int fd;
    Elf *elf; /* NULL unless it has been parsed and is the right build */
    char path[PATH_MAX];
} ModuleFile;

typedef struct Module {
    Tree tree;            /* the process's view */
    Tree host;            /* ours, where the debug files for a container's programs may be */
    const char *build_id; /* hexadecimal; empty for a binary that has none, and so no separate files */
    char path[PATH_MAX];
    ModuleFile files[MODULE_MAX_FILES];
    size_t file_count;
    Dwarf *dwarf; /* NULL if there is none */
} Module;

/* Opens the binary, and the debug files whose names can be known without parsing it. May be privileged. */
void module_open(Module *module, const char *path);

/* Parses those, and follows the links in them to other files. Must not be privileged. Returns whether any
 * file is the right build. */
bool module_load(Module *module);
