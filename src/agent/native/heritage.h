/* Gives a forked child the stacks of the memory that it has inherited. */
#pragma once

#include "agent/common/live.h"

/* The new table has no module yet. The parent goes on writing to its own, but what a sample refers to there
 * never changes. Only the stacks that are in use are copied. */
void heritage_take(Table *table, Table *parents, Live *live);
