/* The compressed parts of an ELF file that libelf does not unpack itself. What is unpacked stays until the
 * program ends. */
#pragma once

#include <libelf.h>

/* Returns NULL if there is no such section with contents. */
Elf_Scn *section_find(Elf *elf, const char *name);

/* Unpacks the sections that zstd has compressed, which libelf can only do from 0.189, and not in every build.
 */
void unpack_zstd_sections(Elf *elf);

/* Returns the small ELF file with a symbol table that .gnu_debugdata holds, or NULL. */
Elf *unpack_debugdata(Elf *elf);
