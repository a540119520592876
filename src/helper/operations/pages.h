/* A process's anonymous memory, resident or swapped, by what it is mapped for. It takes no arguments. */
#pragma once

#include "helper/operation.h"
#include "procfs/maps.h"

typedef struct Pages {
    double bytes[MAPPING_USES];
    double forked_bytes;         /* of those, the part that another process has too */
    double counts[MAPPING_USES]; /* of mappings */
    double threads;
    double faults; /* minor ones, which is how pages are copied */
} Pages;

extern const HelperOperation pages_operation;
