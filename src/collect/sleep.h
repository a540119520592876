/* A process that has not run has allocated nothing, and its CPU clock tells that for a fifth of the price of
 * statm. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

typedef struct Sleep {
    uint64_t mark;   /* from before the latest reading; 0 if there is none */
    unsigned spared; /* how many more times the clock is not worth asking */
} Sleep;

/* Call at each poll, before any process. The kernel also changes sleeping processes. */
void sleep_note_host(CollectContext *context, const Vmstat *vmstat);

/* In nanoseconds, or 0 if it is not known exactly. */
uint64_t sleep_cpu_time(const CollectContext *context, pid_t pid);

/* Whether the process is sure to be as at its latest reading. If not, the caller must read it now. */
bool sleep_lasts(const CollectContext *context, const Process *process, Sleep *sleep);

/* After a reading that has failed, or found a change. */
static inline void sleep_forget(Sleep *sleep)
{
    *sleep = (Sleep){ .spared = 1 };
}
