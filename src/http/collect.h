/* POST /api/v1/processes/PID/collect. The request is suspended until the JVM agent has answered or a deadline
 * has passed, and is then routed a second time. */
#pragma once

#include "http/action.h"
#include "http/inquiry.h"

enum {
    MAX_COLLECT_WAITERS = 32,
    MAX_COLLECT_WAITERS_PER_USER = 8,
};

typedef struct CollectWaiter {
    Connection *connection; /* NULL in a free slot */
    bool suspended;
    uid_t caller;
    uint64_t serial; /* of the process */
    uint64_t request;
    double timeout_seconds;
    double deadline;
} CollectWaiter;

typedef struct CollectRoute {
    Model *model;
    const Agents *agents;
    const Inquirer *inquirer;
    CollectWaiter waiters[MAX_COLLECT_WAITERS];
} CollectRoute;

Outcome collect_reply(CollectRoute *route, Request *request, Action *action);

/* Resumes the requests that need wait no longer, or with INFINITY all. Returns whether there were any. */
bool collect_resume(CollectRoute *route, double now);

/* The agent cannot wake us, so while this holds collect_resume() must be called often. */
bool collect_is_waiting(const CollectRoute *route);

/* Call when any request has ended. */
void collect_forget(CollectRoute *route, const Connection *connection);
