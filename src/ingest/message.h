/* One line from agent.sock. No I/O. Unknown keys are ignored, so that a later agent can add some. */
#pragma once

#include "base/error.h"
#include "model/pool.h"

enum {
    MESSAGE_VERSION = 1,
    MESSAGE_MAX_BYTES = 16 << 10,
};

typedef struct NamedReport {
    char name[POOL_NAME_SIZE];
    PoolReport report;
} NamedReport;

typedef struct Message {
    bool greeting; /* from an agent, with its table */
    int kind;      /* the AgentKind of that agent, or of the runtime whose own line this is; or -1 */
    pid_t for_pid; /* if not 0, the table is that of another process, which started at `start_ticks` */
    double start_ticks;
    size_t pool_count;
    NamedReport pools[MAX_POOLS_PER_PROCESS];
} Message;

/* Returns 0, or -EINVAL with a sentence for the sender. */
int message_parse(const char *line, Message *ret, Error *error);
