/* The fullest tmpfs mounts that a process sees, and whose the largest file on each is. It takes no arguments.
 * The names of files stay with the helper. */
#pragma once

#include "helper/operation.h"

enum {
    MAX_TMPFS_MOUNTS = 3
};

typedef struct TmpfsMount {
    char point[256]; /* as the process sees it */
    uint64_t device;
    double used_bytes;
    double listed_bytes; /* in files that have a name; NAN if there were too many to list */
    double largest_bytes;
    uint64_t largest_owner;
} TmpfsMount;

typedef struct TmpfsMounts {
    TmpfsMount items[MAX_TMPFS_MOUNTS]; /* fullest first; the rest are zeros */
    double used_bytes;                  /* of all */
} TmpfsMounts;

extern const HelperOperation tmpfs_operation;
