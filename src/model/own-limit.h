/* Whether a process that has ended did so at a limit of its own: an rlimit, or one that its runtime keeps.
 * The kernel counts no such exit, and tells its status only to the parent. */
#pragma once

#include "model/process.h"

struct OwnLimit {
    LimitKind kind;
    double limit_bytes;
    const Subject *owner; /* the process, or its pool */
    const char *error;    /* the runtime's name for it, or NULL */
    bool is_sure;         /* its agent saw it happen; else it follows from the last readings */
};

bool own_limit_was_reached(const Model *model, const Process *process, OwnLimit *ret);
