/* Something that is about to become an incident. It points into the model, so it is used at once. */
#pragma once

#include <math.h>

#include "model/incident.h"
#include "model/room.h"

typedef enum Certainty {
    VICTIM_UNKNOWN,
    VICTIM_INFERRED,
    VICTIM_CONFIRMED,
} Certainty;

typedef struct Event {
    IncidentKind kind;
    unsigned count;
    Certainty certainty;
    const Process *process; /* may be NULL though the rest are known */
    pid_t pid;              /* 0 if unknown */
    const char *comm;       /* empty if unknown */
    const char *group;      /* empty if unknown or none */
    const Cgroup *cgroup;   /* may be NULL */

    LimitKind limit_kind;
    double limit_bytes;
    const Subject *limit_owner; /* the host, a cgroup, a process or a pool; NULL if unknown */
    const char *oom_error;      /* a JVM's kind, or NULL */
} Event;

typedef void EventHandler(const Event *event, void *context);

static inline Event event_about(IncidentKind kind, Certainty certainty, const Process *process)
{
    Event event = { kind, 1, certainty, process, .comm = "", .group = "", .limit_bytes = NAN };

    if (process) {
        event.pid = process->pid;
        event.comm = process->comm;
        event.group = process->group ? process->group->name : "";
        event.cgroup = process->cgroup;
    }
    return event;
}
