/* GET /api/v1/why. The request waits, for a few seconds at most, for the reads that its answer needs. */
#pragma once

#include "http/tasks.h"
#include "why/surveyor.h"

Outcome why_reply(const Model *model, Surveyor *surveyor, Tasks *tasks, Request *request);
