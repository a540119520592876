/* POST /api/v1/processes/PID/sampling. */
#pragma once

#include "http/action.h"
#include "ingest/agents.h"

Outcome sampling_reply(const Agents *agents, Request *request, const Action *action);
