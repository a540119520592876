/* The routes that serve incidents. */
#pragma once

#include "http/tasks.h"
#include "incident/store.h"

/* Returns whether the path is one of these routes, and if so answers. */
bool incidents_reply(const IncidentStore *incident_store, Tasks *tasks, Request *request, Outcome *ret);
