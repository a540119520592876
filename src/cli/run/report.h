/* What memmon run found, and whether that is within the budgets. */
#pragma once

#include "cli/output/writer.h"
#include "cli/run/child.h"
#include "cli/run/heaps.h"
#include "cli/run/meter.h"
#include "cli/run/options.h"

typedef struct RunResult {
    const char *name;
    RunOptions options;
    ChildEnd end;
    double seconds;
    Meter meter;
    Heaps heaps;
    const char *no_stacks; /* the cause, or NULL */
    Error leak_problem;    /* why more may be held than the heap at exit shows; its message may be empty */
} RunResult;

void run_report(const RunResult *result, const Writer *writer, Buffer *output);

/* A budget that could not be checked has failed. */
bool run_has_failed(const RunResult *result);
