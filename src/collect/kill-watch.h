/* Each cgroup's inotify watches and counters, behind kills.h. */
#pragma once

#include "collect/context.h"
#include "model/cgroup.h"

/* Call when a cgroup is found and now and then after, since its path may have been reused. */
void kills_follow(CollectContext *context, Cgroup *cgroup);
void kills_unfollow(CollectContext *context, Cgroup *cgroup);

/* Its own counts, or those of all below it too. */
int kill_watch_counts(const CollectContext *context, const Cgroup *cgroup, bool own, OomCounts *ret);

enum {
    MAX_NOTICES = 128
};

typedef struct Notice {
    uint64_t serial;   /* of the cgroup */
    const char *child; /* the name of a new cgroup in it, or NULL if its events have changed */
} Notice;

typedef struct Notices {
    _Alignas(int) char bytes[MAX_NOTICES * 16];
    Notice items[MAX_NOTICES];
    size_t count;
} Notices;

void kill_watch_read(CollectContext *context, Notices *ret);
