/* Which cgroup a process is in, and which resource limits it has. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

/* `directory_fd` is the process's folder in /proc. Returns whether it has moved to another cgroup. */
bool membership_refresh(CollectContext *context, Process *process, int directory_fd);
