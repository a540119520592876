/* The names of pods and containers, from the links that the kubelet keeps for log collectors:
 *
 *     /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log -> /var/log/pods/NAMESPACE_POD_UID/CONTAINER/0.log
 *
 * Any user may read the links, and no log is opened. A link counts only if each name has the letters and the
 * length that Kubernetes allows, so the names are safe in any output. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "procfs/workload.h"

enum {
    DNS_LABEL_SIZE = 64,
    POD_NAME_SIZE = 254,
    MAX_CONTAINER_LOGS = 4096,
};

/* Each is NULL or empty if it is unknown. */
typedef struct PodNames {
    const char *pod_namespace, *pod_name, *container_name;
} PodNames;

typedef struct ContainerLog {
    char pod_uid[sizeof((Workload *)NULL)->pod_uid];
    char container_id[sizeof((Workload *)NULL)->container_id]; /* only its start, if the names are long */
    char pod_namespace[DNS_LABEL_SIZE];
    char pod_name[POD_NAME_SIZE];
    char container_name[DNS_LABEL_SIZE];
} ContainerLog;

/* In the order of their pods' UIDs. Start from `{ 0 }`. */
typedef struct ContainerLogs {
    ContainerLog *items;
    size_t count;
    size_t capacity;
} ContainerLogs;

/* 'container web of pod shop/web-1', or 'pod shop/web-1'. Returns false, and adds nothing, without a pod's
 * name. */
bool pod_names_describe(const PodNames *names, const char *before, Buffer *output);

/* Copies the name at the cursor and moves past it. Returns false if there is none, or it does not fit. */
bool kubernetes_name_take(const char **cursor, char *output, size_t size);

bool container_log_parse(const char *name, const char *target, ContainerLog *ret);

/* It may wait for a disk. Entries beyond MAX_CONTAINER_LOGS are left out. */
int container_logs_read(const char *folder, ContainerLogs *ret);
void container_logs_done(ContainerLogs *logs);

/* The names point into `logs`. */
PodNames container_logs_find(const ContainerLogs *logs, const Workload *workload);
