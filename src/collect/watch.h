/* Follows one PID. A poll reads statm, through a held descriptor where there is one, and goes on to the
 * dearer files only when that changed or a refresh is due. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

typedef struct Watch {
    Process *process; /* NULL for a kernel thread, a zombie or a process that we may not read */
    double refresh_time;
    uint64_t statm_hash;
    uint64_t inode;   /* of /proc/PID when last listed */
    uint64_t listing; /* the number of that listing */
    pid_t pid;
    int statm_fd; /* -1 if not held */
    unsigned stride;
} Watch;

Watch *watch_new(pid_t pid);
void watch_free(CollectContext *context, Watch *watch);

/* Does what is due in this poll. Returns -ENOENT once the PID is gone; after any other error it is still
 * watched. */
int watch_poll(CollectContext *context, Watch *watch);

static inline void watch_refresh_soon(Watch *watch)
{
    watch->refresh_time = 0;
}
