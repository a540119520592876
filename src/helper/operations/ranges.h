/* How much memory some ranges of a process's addresses take. The result is a float for each, in bytes.
 *
 * That would reveal any process's layout, so only one that has an agent's table is looked into. */
#pragma once

#include "helper/operation.h"

enum {
    RANGES_PER_CALL = 1024
};

typedef struct RangeList {
    uint64_t extents[RANGES_PER_CALL]; /* as in a TableRange */
} RangeList;

extern const HelperOperation ranges_operation;
