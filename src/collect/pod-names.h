/* Gives pods and containers their names. It reads the kubelet's folder on a worker, and only after a cgroup
 * of a pod has appeared, so a host without pods pays nothing. */
#pragma once

#include "base/worker.h"
#include "model/model.h"

/* Start from `{ folder }`. */
typedef struct PodNamer {
    const char *folder;
    Worker *worker;
    bool reading;
    bool has_warned;
    uint64_t known_placements; /* the model's count, as last seen */
    uint64_t due_poll;         /* of the next read */
    unsigned pause_polls;      /* after that read, or 0 if none is due */
} PodNamer;

void pod_namer_done(PodNamer *namer);

/* Call after the collector's poll. */
void pod_namer_poll(PodNamer *namer, Model *model);
