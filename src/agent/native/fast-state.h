/* What the fast paths of sampling read: each thread's countdown, and the filter for frees. */
#pragma once

#include "agent/common/live.h"

/* Plain data with no destructor, so it works at any point in a thread's life. It starts as zeros. */
typedef struct ThreadState {
    size_t countdown;   /* bytes until the slow path; never above 0 before the next allocator is known */
    uint64_t beyond;    /* bytes from there to the next sample */
    uint64_t mean;      /* that the distance was drawn with */
    uint64_t random;    /* 0 until seeded */
    const void *latest; /* the last sample */
    Table *bequest;     /* during a fork: the parent's, if the child is to read it */
    bool sampling;      /* the countdown leads to a sample, not only to a look at the control word */
    bool busy;          /* in the agent, whose own allocations do not count */
} ThreadState;

extern HIDDEN THREAD_LOCAL ThreadState this_thread;

/* Until the next allocator is known, it sends every free to the slow path. */
extern HIDDEN const LiveFilter *sampling_filter;

void sampling_open_fast_frees(void);

/* Makes this thread look at the control word in its next allocation. */
void sampling_rearm(void);

/* Call in a child, before it has a table. */
void sampling_in_child(void);
