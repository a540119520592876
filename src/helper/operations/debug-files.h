/* Finds the debug files that belong to a binary, in its process's tree. */
#pragma once

#include "helper/operation.h"
#include "procfs/elf.h"
#include "procfs/tree.h"

/* Adds them to the call's descriptors, while there is room. */
void debug_files_add(HelperCall *call, const Tree *tree, const char *path, const ElfSummary *binary);
