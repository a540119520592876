/* The routes that act on a process: POST /api/v1/processes/PID/VERB, on api.sock, for root or its owner. */
#pragma once

#include "http/request.h"
#include "model/process.h"

typedef struct Action {
    char pid[32]; /* as it was written */
    const Process *process;
    uid_t caller;
} Action;

/* Returns whether the path names this verb, and if so sets `pid`. */
bool action_matches(const Request *request, const char *verb, Action *ret);

/* Fills in the rest, or answers with an error and returns false. `deed` ends "Only root and its owner may".
 */
bool action_admit(const Model *model, const Request *request, const char *deed, Action *action,
                  Outcome *ret_outcome);
