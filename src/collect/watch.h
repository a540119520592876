/* Follows one PID. A poll reads statm unless the process has slept, through a held descriptor where there
 * is one, and goes on to the dearer files only when that changed or a refresh is due. */
#pragma once

#include "collect/context.h"
#include "collect/refresh.h"
#include "collect/sleep.h"
#include "model/process.h"

typedef struct Watch {
    Process *process; /* NULL for a kernel thread, a zombie or a process that we may not read */
    Refresh refresh;
    uint32_t status_poll; /* of the latest reading of status, as is the next */
    uint32_t swaps;
    uint64_t statm_hash;
    uint64_t inode;   /* of /proc/PID when last listed */
    uint64_t listing; /* the number of that listing */
    Sleep sleep;
    pid_t pid;
    int statm_fd; /* -1 if not held */
    unsigned stride;
    uint16_t threads;
    bool is_rough; /* it has changed since that reading */
} Watch;

Watch *watch_new(pid_t pid);
void watch_free(CollectContext *context, Watch *watch);

/* Does what is due in this poll. Returns -ENOENT once the PID is gone; after any other error it is still
 * watched. */
int watch_poll(CollectContext *context, Watch *watch);

static inline void watch_refresh_soon(Watch *watch)
{
    watch->refresh = (Refresh){ 0 };
}
