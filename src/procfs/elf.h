/* The little that the helper must know of an ELF file to tell which files belong together. It is read with
 * pread() into fixed buffers, and only from files in this host's byte order. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum {
    ELF_BUILD_ID_SIZE = 2 * 32 + 1
};

typedef struct ElfSummary {
    bool is_program; /* or a library, or the debug file of either */
    bool has_dwarf;
    bool may_be_split; /* its DWARF may refer to .dwo files */
    bool is_dwo;
    char build_id[ELF_BUILD_ID_SIZE]; /* hexadecimal; empty if there is none, as are the rest */
    char debug_link[NAME_MAX + 1];
    char shared_link[PATH_MAX]; /* the file to which dwz moved a part of its DWARF */
    char shared_build_id[ELF_BUILD_ID_SIZE];
} ElfSummary;

/* Returns 0 or -ENOEXEC. */
int elf_summarize(int fd, ElfSummary *ret);

/* What decides whether the native agent can be loaded into a program. */
typedef enum ProgramKind {
    PROGRAM_ORDINARY, /* or a script, or unknown */
    PROGRAM_SET_ID,   /* its contents do not say this */
    PROGRAM_STATIC,
    PROGRAM_OTHER_PROCESSOR,
    PROGRAM_OTHER_LIBC,
    PROGRAM_SANITIZED,
    PROGRAM_KINDS,
} ProgramKind;

typedef struct ElfProgram {
    ProgramKind kind;
    bool is_go; /* whatever else stands in the way */
    bool defines_malloc;
} ElfProgram;

/* Of a program or a library. This one takes up to 16 MiB for the names of its dynamic symbols. */
ElfProgram elf_describe_program(int fd);
bool elf_is_go(int fd);
