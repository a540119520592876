/* The labels that go with a cgroup's path, shared by everything at that path. */
#pragma once

#include "model/model.h"
#include "procfs/workload.h"

/* Longer paths are not followed. The longest that Kubernetes makes are about 250 bytes. */
enum {
    CGROUP_PATH_MAX = 1024
};

typedef struct Placement {
    unsigned references;
    Workload workload;
    char path[]; /* printable */
} Placement;

/* Returns a new reference, or NULL when out of memory. */
Placement *placement_get(Model *model, const char *raw_path);
void placement_put(Model *model, Placement *placement);
