/* --max-growth: whether the total has stayed within an allowance. It passes only if the profiles show so. */
#pragma once

#include "base/buffer.h"
#include "cli/diff/changes.h"

/* One of the two is 0. */
typedef struct Allowance {
    double bytes;
    double share; /* of the total before */
} Allowance;

typedef enum GateVerdict {
    GATE_PASSED,
    GATE_EXCEEDED,
    GATE_UNRESOLVED, /* the samples are too few to tell */
    GATE_PARTIAL,    /* a profile lacks part of its heap */
} GateVerdict;

extern const char *const gate_verdict_names[];

typedef struct Gate {
    GateVerdict verdict;
    double allowed_bytes;
    double needed_sample_bytes; /* a period that would settle it; NAN unless it is unresolved */
    double finest_bytes; /* NAN unless the agent has no room for that: then what the finest period resolves */
} Gate;

/* "5M" or "10%". Returns 0 or a negative errno. */
int allowance_parse(const char *text, Allowance *ret);

Gate gate_judge(Allowance allowance, const Tally totals[SIDES], bool is_partial);

/* A sentence, with no full stop. */
void gate_explain(Buffer *output, const Gate *gate, const Tally totals[SIDES]);
