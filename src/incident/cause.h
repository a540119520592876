/* Something that is about to become an incident. It points into the model, so it is used at once. */
#pragma once

#include <math.h>

#include "model/headroom.h"
#include "model/kill.h"
#include "procfs/kill-report.h"

typedef enum Certainty {
    VICTIM_UNKNOWN,
    VICTIM_INFERRED,
    VICTIM_CONFIRMED,
    VICTIM_NONE, /* nothing died */
} Certainty;

typedef struct Cause {
    IncidentKind kind;
    unsigned count;
    Certainty certainty;
    const Process *process; /* may be NULL though the rest are known */
    pid_t pid;              /* 0 if unknown */
    const char *comm;       /* empty if unknown */
    const char *program;    /* NULL if only the name is known */
    const char *group;      /* empty if unknown or none */
    const Cgroup *cgroup;   /* may be NULL */

    LimitKind limit_kind;
    double limit_bytes;
    const Subject *limit_owner; /* the host, a cgroup, a process or a pool; NULL if unknown */
    const char *oom_error;      /* the runtime's name for it, or NULL */
    const Subject *alerting;    /* whose alert it is, or NULL */
    double stall_share;
    bool is_past; /* so that the model's processes are not its neighbours */
} Cause;

typedef void CauseHandler(const Cause *cause, void *context);

static inline Cause cause_about(IncidentKind kind, Certainty certainty, const Process *process)
{
    Cause cause = { kind,       1,           certainty,          process,
                    .comm = "", .group = "", .limit_bytes = NAN, .stall_share = NAN };

    if (process) {
        cause.pid = process->pid;
        cause.comm = process->comm;
        cause.program = process_program(process);
        cause.group = process->group ? process->group->name : "";
        cause.cgroup = process->cgroup;
    }
    return cause;
}
