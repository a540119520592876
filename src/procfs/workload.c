#include "procfs/workload.h"

#include <stdbool.h>
#include <stdio.h>

#include "base/macros.h"

#define HEX "0123456789abcdef"

enum {
    CONTAINER_ID_LENGTH = 64,
    POD_UID_LENGTH = 36,
    STATIC_POD_UID_LENGTH = 32,
};

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length > suffix_length && streq(text + length - suffix_length, suffix);
}

static bool is_unit(const char *name)
{
    static const char *const suffixes[] = { ".service", ".scope", ".slice", ".socket", ".mount", ".swap" };

    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (ends_with(name, suffixes[i]))
            return true;
    return false;
}

/* "ID", "docker-ID.scope", "libpod-ID" or "kubepods-pod1.slice:cri-containerd:ID". Returns whether the ID is
 * a new one. */
static bool find_container(const char *name, Workload *workload)
{
    size_t length = strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0);

    /* conmon watches a container from outside it. */
    if (length < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
        return false;
    const char *id = name + length - CONTAINER_ID_LENGTH;
    if (strspn(id, HEX) != CONTAINER_ID_LENGTH || (id > name && id[-1] != '-' && id[-1] != ':') ||
        strncmp(id, workload->container_id, CONTAINER_ID_LENGTH) == 0)
        return false;
    memcpy(workload->container_id, id, CONTAINER_ID_LENGTH);
    return true;
}

/* "podUID", or "kubepods-burstable-podUID.slice" with underscores for the UID's dashes. */
static bool find_pod(const char *name, Workload *workload)
{
    for (const char *pod = name; (pod = strstr(pod, "pod")); pod++) {
        const char *uid = pod + strlen("pod");
        size_t length = strspn(uid, HEX "-_");

        if ((pod > name && pod[-1] != '-') || (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
            (uid[length] != '\0' && uid[length] != '.'))
            continue;
        for (size_t i = 0; i < length; i++)
            workload->pod_uid[i] = uid[i] == '_' ? '-' : uid[i];
        workload->pod_uid[length] = '\0';
        return true;
    }
    return false;
}

void workload_from_path(const char *path, Workload *ret)
{
    bool in_service = false;

    *ret = (Workload){ 0 };
    while (*(path += strspn(path, "/"))) {
        char name[sizeof ret->unit];
        size_t length = strcspn(path, "/");

        snprintf(name, sizeof name, "%.*s", (int)MIN(length, sizeof name - 1), path);
        path += length;

        /* The units in a container are those of its own systemd, not the host's. */
        bool unit = !ret->container_id[0] && is_unit(name);
        bool pod = find_pod(name, ret);
        if (unit)
            memcpy(ret->unit, name, sizeof name);

        /* So that a sum over services counts nothing twice, a service inside another is not one. */
        if (find_container(name, ret))
            ret->kind = WORKLOAD_CONTAINER;
        else if (pod)
            ret->kind = WORKLOAD_POD;
        else if (unit && ends_with(name, ".slice"))
            ret->kind = WORKLOAD_SLICE;
        else if (unit && !in_service && ends_with(name, ".service"))
            ret->kind = WORKLOAD_SERVICE;
        else
            ret->kind = WORKLOAD_OTHER;
        in_service |= ret->kind == WORKLOAD_SERVICE;
    }
}

const char *workload_kind_name(WorkloadKind kind)
{
    static const char *const names[] = {
        [WORKLOAD_OTHER] = "other", [WORKLOAD_SLICE] = "slice",         [WORKLOAD_SERVICE] = "service",
        [WORKLOAD_POD] = "pod",     [WORKLOAD_CONTAINER] = "container",
    };

    return names[kind];
}
