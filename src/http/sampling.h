/* POST /api/v1/processes/PID/sampling: on the Unix socket only, and for root or the process's owner. */
#pragma once

#include "http/request.h"
#include "ingest/agents.h"

/* Returns whether the path is this route, and if so answers. */
bool sampling_reply(const Model *model, const Agents *agents, Request *request, Outcome *ret);
