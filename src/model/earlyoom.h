/* earlyoom's thresholds, which are the host's limit while it runs. No I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/headroom.h"
#include "procfs/host.h"

/* The lower of the two applies. One that was not given is NAN. */
typedef struct Threshold {
    double percent;
    double bytes;
} Threshold;

/* It sends SIGTERM once available memory and free swap are both at or under their thresholds. */
typedef struct Earlyoom {
    bool kills; /* it runs, and not as a dry run */
    Threshold memory;
    Threshold swap;
} Earlyoom;

/* Each argument ends with NUL. It uses getopt(), so call it on the main thread. */
Earlyoom earlyoom_from_arguments(char *arguments, size_t length);

/* Takes the room that the kernel would leave, and returns what earlyoom leaves of that. */
Headroom earlyoom_headroom(const Earlyoom *earlyoom, const Meminfo *memory, Headroom room);
