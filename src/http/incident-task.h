/* Makes the reply for one incident, or for its heap. Its file is read and parsed on the worker. */
#pragma once

#include "http/tasks.h"
#include "incident/store.h"

typedef struct IncidentQuery {
    bool heap; /* one view of it, in place of the whole incident */
    bool pprof;
    bool first; /* its first evidence, in place of the latest */
    HeapView view;
} IncidentQuery;

/* Of a whole incident, it leaves out what the request's viewer may not see. */
Outcome incident_task_start(const IncidentStore *incident_store, Tasks *tasks, const Request *request,
                            const Incident *incident, IncidentQuery query);
