/* What memmon run found. */
#pragma once

#include "cli/output/plot.h"
#include "cli/output/writer.h"
#include "cli/run/child.h"

typedef struct Snapshot {
    cJSON *heap; /* NULL if there is none */
    const char *agent;
    Buffer pprof;
} Snapshot;

/* Figures are NAN where unknown, and times count from the start. */
typedef struct RunResult {
    const char *name;
    ChildEnd end;
    double seconds;
    double budget_bytes;
    double peak_bytes; /* these two are sampled, and summed over the processes */
    double final_bytes;
    Plot plot;

    Snapshot at_peak;
    double snapshot_bytes; /* the consumption at that time */
    double snapshot_seconds;
    Snapshot at_exit;
    const char *no_stacks; /* the cause, or NULL */
} RunResult;

void run_report(const RunResult *result, const Writer *writer, Buffer *output);

static inline bool run_is_over_budget(const RunResult *result)
{
    return result->end.peak_resident_bytes > result->budget_bytes;
}
