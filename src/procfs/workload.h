/* What a cgroup's path says about who runs there, by the naming habits of systemd, Docker, containerd, CRI-O,
 * Podman and the kubelet. Nothing is asked of those programs. */
#pragma once

typedef enum WorkloadKind {
    WORKLOAD_OTHER,
    WORKLOAD_SLICE,
    WORKLOAD_SERVICE,
    WORKLOAD_POD,
    WORKLOAD_CONTAINER,
} WorkloadKind;

/* Strings are empty where they do not apply. */
typedef struct Workload {
    WorkloadKind kind; /* of the last component */
    char unit[256];
    char container_id[65];
    char pod_uid[37];
} Workload;

void workload_from_path(const char *path, Workload *ret);
const char *workload_kind_name(WorkloadKind kind);
