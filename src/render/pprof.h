/* A heap profile as pprof's gzipped protocol buffer. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

typedef struct PprofOptions {
    HeapView view;       /* VIEW_ALL gives the four values of a Go heap profile, and another its own two */
    bool allocs;         /* of the four, a viewer shows what was allocated first */
    const char *comment; /* may be NULL */
} PprofOptions;

/* Returns 0 or -ENOMEM. */
int pprof_render(const Profile *profile, PprofOptions options, Buffer *output);
