/* The parts of the host's memory that are no process's. The history keeps each as a series of the host's kind
 * that has a name. */
#pragma once

#include "model/model.h"

typedef enum HostPart {
    HOST_TMPFS, /* and other shared memory, but for what a process is charged with */
    HOST_KERNEL,
    HOST_CACHE, /* which is no part of its consumption */
    HOST_PARTS,
} HostPart;

/* These are part of the history file's format. */
extern const char *const host_part_names[HOST_PARTS];

/* As of the last poll; NAN where unknown. */
void host_parts_read(const Model *model, double ret_bytes[static HOST_PARTS]);
