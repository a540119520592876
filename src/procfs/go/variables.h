/* Where the Go runtime keeps its profile and its figures. A stripped program does not name its variables, so
 * each is found in the code of a small function that uses it. That is done for x86-64 and aarch64. */
#pragma once

#include "procfs/go/image.h"

typedef struct GoVariables {
    uint64_t sample_bytes; /* MemProfileRate */
    uint64_t buckets;      /* mbuckets */
    uint64_t cycle;        /* mProfCycle */
    uint64_t sweepers;     /* sweep.active */
    uint64_t goroutines;   /* allgs */
    uint64_t controller;   /* gcController */
    uint64_t heap_live;    /* a member of that */
    uint64_t main;         /* the function that the first goroutine runs */
    bool has_own_reader;   /* of its profile, as pprof is; otherwise the linker has switched it off */
} GoVariables;

/* Returns 0, or -EPROTO if the code is not as it has been from Go 1.19 to 1.26. */
int go_find_variables(GoImage *image, GoVariables *ret);
