/* Matches OOM kills with the processes that are dying or gone, and with the limit that was hit. */
#pragma once

#include "incident/cause.h"

typedef struct VictimSearch {
    Model *model;
    int procfs_fd;
    CauseHandler *handler;
    void *context;
} VictimSearch;

/* Hands on a cause for each victim found, and returns how many of the kills are left. `late` says that the
 * kills are from an earlier poll, so that an exit since may be the victim's parent's. */
unsigned victims_name(const VictimSearch *search, const Kill *kill, bool late);

/* Hands on one cause for all of the kills. */
void victims_give_up(const VictimSearch *search, const Kill *kill);

/* Gives the cause the limit that was most likely hit. `placed` says that its cgroup is the victim's own. */
void victim_find_limit(const Model *model, Cause *cause, bool placed, double now);
