#include "collect/membership.h"

#include <math.h>

#include "base/file.h"
#include "collect/cgroups.h"

static void refresh_limits(Model *model, Process *process, int directory_fd)
{
    char text[2048];
    ssize_t length = file_read_once_at(directory_fd, "limits", text, sizeof text);
    int r = length < 0 ? (int)length : proc_limits_parse(text, &process->limits);

    if (r < 0)
        health_count_failure(&model->health, SOURCE_LIMITS, r);
    if (procfs_denied(r) || r == -EBADMSG)
        process->limits = (ProcLimits){ NAN, NAN };
}

/* Under v1 systemd need not give each unit a memory cgroup, and a container runtime need not tell systemd. */
static const char *telling_path(const CgroupMembership *membership, const char *memory_path)
{
    Workload workload;

    if (!membership->systemd || streq(membership->systemd, "/"))
        return memory_path;
    if (!memory_path)
        return membership->systemd;
    if (streq(membership->systemd, membership->memory))
        return memory_path;
    workload_from_path(memory_path, &workload);
    return workload.container_id[0] ? memory_path : membership->systemd;
}

static bool refresh_cgroup(CollectContext *context, Process *process, int directory_fd)
{
    Model *model = context->model;
    char text[8192], resolved[CGROUP_PATH_MAX];
    ssize_t length = file_read_once_at(directory_fd, "cgroup", text, sizeof text);

    if (length < 0) {
        health_count_failure(&model->health, SOURCE_CGROUP, (int)length);
        process->cgroup_unknown |= !procfs_gone((int)length) && !process->cgroup;
        return false;
    }
    uint64_t hash = hash_bytes(text, (size_t)length);
    if (hash == process->cgroup_hash && process->placement && !process->cgroup_unknown &&
        !(process->cgroup && process->cgroup->gone))
        return false;

    CgroupMembership membership = cgroup_parse_membership(text, context->hierarchy.version);
    bool visible = membership.memory && hierarchy_resolve(&context->hierarchy, membership.memory, resolved);
    Cgroup *cgroup = visible ? cgroups_get(context, resolved) : NULL;
    const char *path = telling_path(&membership, visible ? resolved : membership.memory);
    bool moved = hash != process->cgroup_hash;

    process_place(model, process, cgroup, path ? placement_get(model, path) : NULL);
    process->cgroup_unknown = membership.memory && !cgroup;
    process->cgroup_hash = hash;
    return moved;
}

bool membership_refresh(CollectContext *context, Process *process, int directory_fd)
{
    refresh_limits(context->model, process, directory_fd);
    return refresh_cgroup(context, process, directory_fd);
}
