/* What the agent learns about its process at start-up, and keeps for the process's children. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "agent/common/handover.h"

typedef struct Host {
    TableControl control;
    bool follow_forks;
    bool reconnect;
    bool reserve_table;
    DaemonAddresses daemon;
    char program[PATH_MAX];
    char folder[PATH_MAX]; /* the working directory and a slash; empty if unknown */
} Host;

/* False if the agent must stay out of this process. */
bool host_inspect(Host *ret_host);
