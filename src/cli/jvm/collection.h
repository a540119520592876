/* Forcing a garbage collection in a JVM that has the agent. */
#pragma once

#include "cli/command.h"

/* For the table of a command that calls collection_parse_timeout(). */
#define COLLECTION_TIMEOUT_OPTION \
    { \
        "timeout", "DURATION", "how long to wait for a collection (default: 10s; at most 60s)" \
    }

/* Reads --timeout, or gives the default. */
int collection_parse_timeout(const Invocation *invocation, double *ret_seconds, Error *error);

/* Waits until a collection has run, and gives the daemon's account of it, which the caller deletes. Fails
 * with the daemon's sentence if none ran in time; -ENOENT means no such process, or no JVM agent in it. */
int collection_force(Client *client, pid_t pid, double timeout_seconds, cJSON **ret, Error *error);
