/* Notices OOM kills, and finds the cgroup of each. A poll would miss most, since the cgroup of a service goes
 * with its process, so under v2 inotify tells of each cgroup's events and of new cgroups. Whatever that
 * misses shows in an ancestor's counter, or at last in /proc/vmstat. When a kill is published, every
 * process that may have been the victim is still in the model, as it was last read. */
#pragma once

#include "collect/context.h"
#include "model/kill.h"

void kills_open(Kills *kills);
void kills_close(Kills *kills);

/* Reads and returns the host's counts, and hands on the kills that they show. */
Vmstat kills_check(CollectContext *context);

/* Call when `inotify_fd` is readable. Returns how many events there were. */
unsigned kills_dispatch(CollectContext *context);
