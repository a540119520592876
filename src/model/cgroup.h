/* A cgroup as a subject. Every ancestor of a known cgroup is known. One that has no memory figures, because
 * it is the root, lacks the controller or has been removed, is unlisted. */
#pragma once

#include "model/breakdown.h"
#include "model/placement.h"
#include "model/subject.h"
#include "procfs/cgroup.h"

typedef struct Cgroup Cgroup;

/* What is known of a cgroup's OOM kills. Times are since boot, and 0 for never. */
typedef struct KillWatch {
    uint64_t inode;   /* tells a new cgroup at the same path */
    int events_watch; /* for inotify, or 0 */
    int folder_watch;
    bool counted; /* it has had the counters */
    OomCounts own;
    double explained;    /* the kills in and below it that have been handed on */
    double stirred_time; /* it told of some event */
    double limit_time;   /* reclaim failed at its limit */
    double lost_time;    /* its counters went, or began anew */
    pid_t stranger;      /* the last that was handed on */

    /* The latest kill of all its processes, which may be noticed in parts. */
    struct {
        double time;
        unsigned count;
        bool corrected;
    } sweep;
} KillWatch;

struct Cgroup {
    Subject subject;
    Cgroup *parent; /* NULL at the top of what can be seen */
    Placement *placement;
    unsigned references; /* from processes and child cgroups */
    CgroupUsage usage;
    Breakdowns breakdowns;
    CgroupLimits limits;
    MemoryEvents events;
    Stall stall;
    KillWatch kills;
    bool has_policy; /* from at least one of its processes */
    bool unreadable; /* so its limits are not known */

    /* The collector's. */
    char *raw_path;
    bool gone;
    bool woken; /* a process in it has changed in this poll */
    unsigned stride;
    double read_time;
    double details_time; /* when the limits and events are next due */
    double found_time;
    double surge_time; /* the last poll in which it rose enough to wake its processes */
};

extern const SubjectType cgroup_type;

/* Returns NULL when out of memory, or if another cgroup's path looks the same once it is made printable. */
Cgroup *cgroup_new(Model *model, Cgroup *parent, const char *raw_path);

/* Only when nothing refers to it. */
void cgroup_free(Model *model, Cgroup *cgroup);

/* By the printable path. */
Cgroup *cgroup_find(const Model *model, const char *path);

/* Records what `usage` now shows, and lists the cgroup. */
void cgroup_sample(Model *model, Cgroup *cgroup);
void cgroup_unlist(Cgroup *cgroup);

/* The nearest cgroup at or above this one that is charged for its memory, or NULL. */
Cgroup *cgroup_charged(Cgroup *cgroup);

/* A NULL scope is the host, which holds a NULL cgroup too. */
bool cgroup_is_within(const Cgroup *cgroup, const Cgroup *scope);

double cgroup_consumption(const Cgroup *cgroup);

/* Whether its charge, cache included, is close to a limit of its own. */
bool cgroup_is_nearly_full(const Cgroup *cgroup);

/* Whether a cgroup below the scope stalls at a limit of its own, enough to explain this share. */
bool cgroup_stalls_below(const Model *model, const Cgroup *scope, double share);

/* Offers the limits of this cgroup, which may be NULL, of those above it, and of the host. */
void cgroup_offer_limits(Headroom *least, const Model *model, const Cgroup *innermost, bool for_forecast);

void workload_labels(const Placement *placement, Label labels[static 3]);
