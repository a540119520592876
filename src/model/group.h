/* A named set of processes as a subject. A group outlives its last member for a while, so that a service's
 * counters and history carry over its restart. */
#pragma once

#include "model/subject.h"
#include "procfs/slow.h"

/* Holds the sum of the groups that have no series of their own. */
#define OVERFLOW_GROUP_NAME "__other__"

enum {
    GROUP_NAME_SIZE = 200
};

typedef struct Faults {
    uint64_t minor;
    uint64_t major;
} Faults;

/* NAN where no member's figure is known. */
typedef struct GroupSums {
    double consumption_bytes;
    double uncertain_bytes;
    double sibling_bytes; /* the most that a member has in common with others whose parent is no member */
    const struct Cgroup *cgroup; /* that all members are charged to, or NULL; valid only during a poll */
    ProcStatus sizes;            /* those that status_figures() shows */
    double max_process_consumption_bytes;
    size_t processes;
    size_t growing_processes;
    ProcRollup rollup;  /* of the members that have been read */
    double rollup_time; /* of the oldest reading */
    size_t rollups;
    bool rollup_partial; /* some member cannot be read */
} GroupSums;

typedef struct Group {
    Subject subject;
    GroupSums sums;    /* as of the last poll */
    Faults faults;     /* of all members, past and present */
    Faults new_faults; /* since the last poll */
    size_t members;
    uid_t owner; /* of all members, past and present; root if they differ, and UID_UNKNOWN before the first */
    bool claimed;         /* the present rules have given its name */
    bool pinned;          /* a rule names it, so it stays when empty */
    double occupied_time; /* when it last had one */
    char name[GROUP_NAME_SIZE];
} Group;

extern const SubjectType group_type;

/* The name of the group of a program, or NULL if the rules decide that. */
const char *group_name_without_rules(const Model *model, const char *program);

/* Finds or makes the group. The name is made valid, cut to fit, and kept apart from the overflow group's.
 * Returns NULL when out of memory. */
Group *group_get(Model *model, const char *name);
Group *group_find(const Model *model, const char *name);
Group *group_new_overflow(Model *model);
void group_free(Model *model, Group *group);

/* The figures that a process and a group both have. */
void status_figures(const ProcStatus *status, Figures *figures);
void rollup_figures(const ProcRollup *rollup, double age_seconds, Figures *figures);
