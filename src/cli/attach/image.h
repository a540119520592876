/* A library as it lies in the target's memory. Its file may have been replaced since, or be out of our reach.
 */
#pragma once

#include "cli/attach/target.h"

typedef struct RemoteSymbol {
    uint64_t address; /* 0 if the library does not define it */
    uint64_t size;
} RemoteSymbol;

RemoteSymbol image_find_symbol(const Target *target, const Library *library, const char *name);

/* An address at which this many bytes are executable and unused: the rest of the last page of its code. Or 0.
 */
uint64_t image_find_slack(const Target *target, const Library *library, size_t size);
