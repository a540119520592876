/* When to read again what statm does not reveal of a process: its name, user, cgroup and limits. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

/* All zero means at once. */
typedef struct Refresh {
    double time;
    double rotation_time; /* until then, one is left out if the process has not run since the last */
    uint64_t cpu_time;
} Refresh;

/* After one that has succeeded. `process` is NULL for what has no memory to report. */
void refresh_schedule(const CollectContext *context, Refresh *refresh, pid_t pid, const Process *process,
                      double start_time);

/* Call once its time has come. If it is not needed after all, it is put off. */
bool refresh_is_needed(const CollectContext *context, Refresh *refresh, pid_t pid, const Process *process);
