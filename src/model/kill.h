/* The kinds of incident, an OOM kill as the kernel's counters show it, and the count of incidents. */
#pragma once

#include "model/process.h"

typedef enum IncidentKind {
    INCIDENT_OOM_KILL,
    INCIDENT_JVM_OOM,
    INCIDENT_CRITICAL_ALERT,
    INCIDENT_KINDS,
} IncidentKind;

extern const char *const incident_kind_names[INCIDENT_KINDS];

/* Returns -1 for an unknown name. */
int incident_kind_from_name(const char *name);

/* The counters name no PID. */
typedef struct Kill {
    Cgroup *cgroup; /* that the victims were in or under; NULL for the host */
    bool exact;     /* they were charged to this very cgroup */
    unsigned count;
    EventProcess stranger;
} Kill;

/* It outlives its group, so that the last kill of a service is scraped too. */
typedef struct IncidentCounts {
    uint64_t counts[INCIDENT_KINDS];
    char group[]; /* empty for none */
} IncidentCounts;

void incident_counts_add(Model *model, const char *group, IncidentKind kind, unsigned count);

/* Whether a time since boot is near enough to `now` to belong to a kill that is noticed then. */
bool kill_is_recent(const Model *model, double time, double now);

/* The cgroup whose counter a kill in this one raises, or NULL. */
Cgroup *kill_counter_of(Cgroup *cgroup);

/* The outermost cgroup that is killed whole along with this one, or NULL. */
Cgroup *kill_sweep_of(Cgroup *cgroup);

/* Whether that counter may have risen unseen, because it is gone, or was, or there is none. */
bool kill_counter_is_lost(const Model *model, const Cgroup *counter, double now);
