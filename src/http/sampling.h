/* POST /api/v1/processes/PID/sampling. */
#pragma once

#include "http/action.h"
#include "http/inquiry.h"

Outcome sampling_reply(const Inquirer *inquirer, Request *request, const Action *action);
