/* Names from ELF symbol tables, which know functions but not lines. */
#pragma once

#include <libelf.h>

#include "symbolize/queries.h"

/* Sets `symbol` in each query that lies inside a function. The names belong to `elf`. */
void symtab_name_queries(Elf *elf, Queries *queries);
