/* A named set of processes as a subject. A group outlives its last member for a while, so that a service's
 * counters and history carry over its restart. */
#pragma once

#include "model/process.h"

/* Holds the sum of the groups that have no series of their own. */
#define OVERFLOW_GROUP_NAME "__other__"

/* With --follow, every process is in it. */
#define FOLLOWED_GROUP_NAME "followed"

enum {
    GROUP_NAME_SIZE = 200
};

/* NAN where no member's figure is known. */
typedef struct GroupSums {
    double consumption_bytes;
    ProcStatus sizes; /* those that status_figures() shows */
    double max_process_consumption_bytes;
    size_t processes;
    size_t growing_processes;
    ProcRollup rollup;  /* of the members that have been read */
    double rollup_time; /* of the oldest reading */
    size_t rollups;
    bool rollup_partial; /* some member cannot be read */
} GroupSums;

struct Group {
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
};

extern const SubjectType group_type;

/* The name of the group of a process called `comm`, or NULL if the rules decide that. */
const char *group_name_without_rules(const Model *model, const char *comm);

/* Finds or makes the group. The name is made valid, cut to fit, and kept apart from the overflow group's.
 * Returns NULL when out of memory. */
Group *group_get(Model *model, const char *name);
Group *group_find(const Model *model, const char *name);
Group *group_new_overflow(Model *model);

/* Moves a process to a group, or to none. */
void group_assign(Process *process, Group *group);

/* After a poll: sums and samples every group, and drops those that have been empty for long. */
void groups_settle(Model *model);

/* After the choice of exported groups: sums the rest. */
void groups_settle_overflow(Model *model);
