/* C++'s operators new and delete, which jemalloc, tcmalloc and mimalloc define without calling malloc(). */
#pragma once

#include "agent/native/exports.h"

/* Part of next_resolve(). */
void operators_resolve(const SymbolTable *exports);
