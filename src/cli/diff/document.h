/* The result of memmon diff as JSON, from which every format is printed. Its stacks are those of the API's
 * heap view, with more keys. */
#pragma once

#include "base/cjson.h"
#include "cli/diff/gate.h"

typedef struct DiffResult {
    const char *paths[SIDES];
    const SavedHeap *heaps;
    const Changes *changes;
    const Gate *gate; /* NULL without --max-growth */
    size_t limit;     /* of changes */
} DiffResult;

/* Returns NULL when out of memory. */
cJSON *diff_document(const DiffResult *result);
