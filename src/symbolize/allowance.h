/* How much memory this process may take without bringing the OOM killer on the daemon, which shares its
 * cgroup, or on anything else. */
#pragma once

#include <stdbool.h>

typedef struct Allowance {
    double room_bytes; /* INFINITY if nothing binds */
    bool dies_alone;   /* an OOM kill of this process is known to spare the daemon */
} Allowance;

Allowance allowance_find(void);
