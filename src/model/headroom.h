/* How much more a subject can take, and which limit says so. It is worked out when asked for, so an idle
 * process's room follows its neighbours. */
#pragma once

#include "model/cgroup.h"

typedef enum LimitKind {
    LIMIT_UNKNOWN,
    LIMIT_HOST,
    LIMIT_CGROUP,
    LIMIT_ADDRESS_SPACE,
    LIMIT_DATA,
    LIMIT_POOL,
} LimitKind;

/* NAN throughout if a limit that may apply cannot be read. */
typedef struct Headroom {
    LimitKind kind;
    const Cgroup *cgroup; /* whose limit it is, for LIMIT_CGROUP */
    double limit_bytes;
    double headroom_bytes;
    double swap_bytes; /* the part of the headroom that is swap */
} Headroom;

Headroom subject_headroom(const Model *model, const Subject *subject);

/* The same, but without an rlimit on a size that is not rising: touching what is mapped already never reaches
 * it. Nor does it count the part of a JVM's heap that must stay empty. */
Headroom subject_forecast_headroom(const Model *model, const Subject *subject);

/* NULL for LIMIT_UNKNOWN. */
const char *limit_kind_name(LimitKind kind);
