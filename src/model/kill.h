/* The kinds of incident, an OOM kill as the kernel's counters show it, and the count of incidents. */
#pragma once

#include "model/process.h"
#include "procfs/fate.h"

typedef enum IncidentKind {
    INCIDENT_OOM_KILL,
    INCIDENT_JVM_OOM,
    INCIDENT_CRITICAL_ALERT,
    INCIDENT_STALL,
    INCIDENT_OOM_EXIT,
    INCIDENT_KINDS,
} IncidentKind;

extern const char *const incident_kind_names[INCIDENT_KINDS];

static inline bool incident_is_death(IncidentKind kind)
{
    return kind == INCIDENT_OOM_KILL || kind == INCIDENT_OOM_EXIT;
}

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
    const char *unit; /* empty for none, as is the group */
    char group[];
} IncidentCounts;

void incident_counts_add(Model *model, const char *group, const char *unit, IncidentKind kind,
                         unsigned count);

/* Under which the model has the counts of a group in a unit. */
uint64_t incident_counts_key(const char *group, const char *unit);

/* Whether a time since boot is near enough to `now` to belong to a kill that is noticed then. */
bool kill_is_recent(const Model *model, double time, double now);

/* As proc_fate(), for a process that the kernel may just have killed. */
Fate kill_suspect_fate(const Model *model, int procfs_fd, pid_t pid, uint64_t start_ticks,
                       char ret_comm[COMM_SIZE]);

/* The cgroup whose counter a kill in this one raises, or NULL. */
Cgroup *kill_counter_of(Cgroup *cgroup);

/* The outermost cgroup that is killed whole along with this one, or NULL. */
Cgroup *kill_sweep_of(Cgroup *cgroup);

/* Whether that counter may have risen unseen, because it is gone, or was, or there is none. */
bool kill_counter_is_lost(const Model *model, const Cgroup *counter, double now);
