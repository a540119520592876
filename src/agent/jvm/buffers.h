/* Follows the direct buffers across collections. A dead one is freed by a Java thread, some time after the
 * collection that found it. */
#pragma once

#include "agent/jvm/census.h"
#include "wire/jvm.h"

enum {
    BUFFERS_CLEANING_MILLISECONDS = 1000,
};

typedef struct Buffers {
    JvmDirect figures;
    CollectionCounts counts; /* as the latest cleaning began */
    bool is_cleaning;
    uint64_t cleaning_since;
    uint64_t least_bytes; /* since then */
} Buffers;

#define BUFFERS_INITIAL \
    { \
        .figures = { JVM_UNKNOWN, JVM_UNKNOWN, JVM_UNKNOWN, 0, 0 } \
    }

void buffers_update(Buffers *buffers, const Census *census, JvmSpace now, uint64_t milliseconds);
