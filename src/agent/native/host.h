/* What the agent learns about its process at start-up, and keeps for the process's children. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "agent/common/handover.h"

typedef struct Host {
    TableControl control;
    bool follow_forks;
    bool reconnect;
    bool is_under_run;
    bool reserve_table;
    uint64_t attach_unix_seconds; /* 0 if the agent was there from the start */
    DaemonAddresses daemon;
    char program[PATH_MAX];
    char folder[PATH_MAX]; /* the working directory and a slash; empty if unknown */
} Host;

/* False if the agent must stay out of this process. */
bool host_inspect(Host *ret_host);

/* For a process that is attached to, whose environment says nothing and may be changing. */
void host_inspect_running(Host *ret_host);
