/* Who is growing, and which limits that endangers. One leak raises an alert on its process and on every
 * cgroup up to the limit; people want to hear of it once. */
#pragma once

#include "model/headroom.h"
#include "model/pool.h"

/* Fastest first. */
typedef struct Growers {
    const Process *processes[MAX_GROWERS];
    double bytes_per_second[MAX_GROWERS];
    size_t count;
} Growers;

typedef struct LimitAlert {
    LimitKind kind;
    const Subject *owner;   /* the host, cgroup, process or pool that has the limit */
    Alert alert;            /* the worst of the subjects that it binds */
    Alert unsilenced_alert; /* the same, if the settings silenced none */
    double time_to_limit_seconds;
    double limit_bytes;
    double stall_share;   /* of the subject under it that loses most time; NAN if the reason is growth */
    const Subject *worst; /* the one that has the alert */
    double growth_bytes_per_second; /* of the fastest; 0 if none grows */
} LimitAlert;

typedef struct LimitAlerts {
    LimitAlert items[MAX_LIMIT_ALERTS];
    size_t count;
} LimitAlerts;

static inline const char *limit_alert_reason(const LimitAlert *limit)
{
    return isnan(limit->stall_share) ? "growth" : "stall";
}

/* The growing processes in a cgroup or on the host; for a process, itself. */
Growers growers_in(const Model *model, const Subject *scope);

void limit_alerts_find(const Model *model, LimitAlerts *ret);
