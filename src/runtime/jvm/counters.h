/* Finds JVMs, and reads the counters of those that have no agent. */
#pragma once

#include "model/process.h"

void jvms_consider(RuntimeContext *context, Process *process, uint64_t threads);
void jvms_poll(RuntimeContext *context);
