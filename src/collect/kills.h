/* Notices OOM kills, and finds the cgroup of each. A poll would miss most, since the cgroup of a service goes
 * with its process, so under v2 inotify tells of each cgroup's events and of new cgroups. Whatever that
 * misses shows in an ancestor's counter, or at last in /proc/vmstat. */
#pragma once

#include "base/hashmap.h"
#include "model/kill.h"

typedef struct CollectContext CollectContext;

/* Every process that may have been the victim is still in the model, as it was last read. */
typedef void KillHandler(const Kill *kill, void *context);

typedef struct Kills {
    int inotify_fd;
    Hashmap cgroup_by_watch;
    double explained; /* as much of the host's count as has been handed on; NAN until it is read */
    double check_time;
    bool watch_failure_logged;
    KillHandler *handler;
    void *context;
} Kills;

void kills_open(Kills *kills, KillHandler *handler, void *context);
void kills_close(Kills *kills);

/* Call when a cgroup is found and now and then after, since its path may have been reused. */
void kills_follow(CollectContext *context, Cgroup *cgroup);
void kills_unfollow(CollectContext *context, Cgroup *cgroup);

/* Reads and returns the host's count, and hands on the kills that it shows. */
double kills_check(CollectContext *context);

/* Call when `inotify_fd` is readable. Returns how many events there were. */
unsigned kills_dispatch(CollectContext *context);
