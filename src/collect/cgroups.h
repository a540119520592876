/* Finds cgroups and polls them. Like a process, a cgroup costs one small read while its charge stands still,
 * and backs off. */
#pragma once

#include "collect/context.h"
#include "model/cgroup.h"

/* Finds or makes the cgroup at a full path, and its ancestors. Returns NULL if that is beyond a bound. */
Cgroup *cgroups_get(CollectContext *context, const char *path);

/* Returns whether there were any. One that went and is back is left as it was, with its last limits. */
bool cgroups_find_unknown(CollectContext *context);

/* At most once in a poll. */
void cgroups_read(CollectContext *context, Cgroup *cgroup);

/* Leaves its usage as it was. */
void cgroups_read_limits(CollectContext *context, Cgroup *cgroup);

/* Before the processes: reads the cgroups that are due, and now and then looks for empty ones. */
void cgroups_poll(CollectContext *context);

/* Has a cgroup and its ancestors read by cgroups_catch_up(), because a process in it has changed. */
void cgroups_wake(Cgroup *cgroup);
void cgroups_catch_up(CollectContext *context);

void cgroups_reconfigure(CollectContext *context);

/* Call with each new reading of a cgroup's pressure, or with a NULL scope the host's, before it is sampled.
 */
void cgroups_note_pressure(const Model *model, const Cgroup *scope, Stall *stall, const MemoryEvents *events);

/* Notes what fills it at this moment, without sampling it. */
void cgroups_read_peak(CollectContext *context, Cgroup *cgroup, double time);
