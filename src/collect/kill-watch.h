/* The inotify watches behind kills.h. */
#pragma once

#include "collect/context.h"

/* Neither does anything twice. The second is for new cgroups below this one. */
void kill_watch_events(CollectContext *context, Cgroup *cgroup);
void kill_watch_folder(CollectContext *context, Cgroup *cgroup);

/* The kernel would keep them, and the inodes of a removed cgroup with them. */
void kill_watch_remove(CollectContext *context, Cgroup *cgroup);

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
