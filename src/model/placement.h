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
    PodNames names; /* not to be kept: a poll may replace them */
    char path[];    /* printable */
} Placement;

/* Returns a new reference, or NULL when out of memory. */
Placement *placement_get(Model *model, const char *raw_path);
void placement_put(Model *model, Placement *placement);

/* Takes over the logs, and names every placement by them. */
void placements_name(Model *model, ContainerLogs *logs);

static inline PodNames placement_names(const Placement *placement)
{
    return placement ? placement->names : (PodNames){ 0 };
}
