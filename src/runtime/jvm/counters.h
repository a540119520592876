/* Finds JVMs, and reads the counters of those that have no agent. They have a worker of their own, so that a
 * /tmp that hangs holds up nothing else. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

/* Call whenever a process's stat has been read. */
void jvms_consider(CollectContext *context, Process *process, uint64_t threads);

/* Call after the processes have been polled. */
void jvms_poll(CollectContext *context);
