/* A .dwp file, which holds all of a program's .dwo files. libdw reads those only from 0.191. */
#pragma once

#include <libelf.h>
#include <stdint.h>

/* Returns a descriptor for a .dwo file in memory that holds the unit, or -1. */
int package_extract(Elf *package, uint64_t unit_id);
