/* Remembers the rule for each return address, for all threads and without a lock. A newer entry pushes out an
 * older one. The key must stand for the code and not only for its address, as dlclose goes unnoticed. */
#pragma once

#include "unwind-rule.h"

bool unwind_cache_get(uint64_t key, UnwindRule *ret_rule);
void unwind_cache_put(uint64_t key, UnwindRule rule);
