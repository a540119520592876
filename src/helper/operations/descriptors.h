/* The memory that a process holds through its descriptors, which is in none of its own figures. It takes no
 * arguments. Only the first 65,536 are looked at. */
#pragma once

#include "helper/operation.h"

/* The sizes are of files in memory that it has open for writing and has not mapped. */
typedef struct Descriptors {
    double nameless_bytes; /* memfds and deleted files, which go when it does */
    double tmpfs_bytes;
    double count;
    double sockets;
} Descriptors;

extern const HelperOperation descriptors_operation;
