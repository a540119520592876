/* Finds a module's symbol table and DWARF, in the binary or in separate debug files. Only files with the
 * expected build ID are used. What is opened stays open until the program ends. */
#pragma once

#include <elfutils/libdw.h>

#include "procfs/tree.h"

enum {
    MODULE_MAX_FILES = 40
};

typedef struct ModuleFile {
    int fd;
    Elf *elf;   /* NULL unless it has been parsed and is the right build */
    Elf *split; /* once it has been searched for split DWARF */
    char path[PATH_MAX];
} ModuleFile;

typedef struct Module {
    Tree tree;            /* the process's view */
    Tree host;            /* ours, where the debug files for a container's programs may be */
    const char *build_id; /* hexadecimal; empty for a binary that has none, and so no separate files */
    char path[PATH_MAX];
    ModuleFile files[MODULE_MAX_FILES];
    size_t file_count;
    int open_error; /* of the binary, or 0 */
    Dwarf *dwarf;   /* NULL if there is none */
} Module;

/* Takes the files that were handed over, from descriptor 3 on; the first is the binary. Then opens those
 * whose names can be known without parsing it. `download` is the path of a debug file from debuginfod, or
 * NULL. */
void module_open(Module *module, const char *path, size_t handed_over, const char *download);

/* Parses those, and follows the links in them to other files. Only in the sandbox. Returns whether any
 * file is the right build. */
bool module_load(Module *module);
