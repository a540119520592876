/* How much more a subject can take, and which limit says so. It is worked out when asked for, so an idle
 * process's room follows its neighbours. */
#pragma once

#include <math.h>

#include "fields/limit.h"

/* NAN throughout if a limit that may apply cannot be read. */
typedef struct Headroom {
    LimitKind kind;
    const struct Cgroup *cgroup; /* whose limit it is, for LIMIT_CGROUP */
    double limit_bytes;
    double headroom_bytes;
    double swap_bytes; /* the part of the headroom that is swap */
} Headroom;

#define HEADROOM_UNKNOWN ((Headroom){ LIMIT_UNKNOWN, NULL, NAN, NAN, NAN })
#define HEADROOM_ENDLESS ((Headroom){ .headroom_bytes = INFINITY })

/* Keeps the lesser. On a tie the earlier stays, so limits are offered from the nearest to the farthest. */
void headroom_offer(Headroom *least, Headroom room);
