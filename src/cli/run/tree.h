/* Reads the memory of all that memmon run has started. */
#pragma once

#include "procfs/process.h"

typedef struct Member {
    pid_t pid;
    pid_t parent;
    pid_t starter; /* the parent's thread that made it */
    ProcStat stat;
    ProcStatus status;
    double bytes; /* its part of the tree's consumption */
} Member;

typedef struct Members {
    Member *items;
    size_t count;
    size_t capacity;
    double bytes; /* together, with shared pages once */
} Members;

/* Replaces the members by our descendants that have memory, but for `stranger` and its own. Returns 0 or a
 * negative errno. */
int members_read(Members *members, pid_t stranger);

const Member *members_find(const Members *members, pid_t pid);

/* What is resident and no part of its consumption: mapped files, and the agents' small tables. */
double member_uncounted_bytes(const Member *member);
