#include "model/model.h"

#include "model/alerts.h"
#include "model/cgroup.h"
#include "model/export.h"
#include "model/group.h"
#include "model/host.h"
#include "model/policy.h"
#include "model/pool.h"
#include "procfs/scan.h"

/* Exported on top of the largest. */
enum {
    MAX_ALERTING_PROCESSES = 100
};

Model *model_new(const Settings *settings)
{
    CLEANUP(model_freep) Model *model = calloc(1, sizeof *model);

    if (!model)
        return NULL;
    model->settings = settings;
    model->host = host_new(model);
    model->overflow = group_new_overflow(model);
    return model->host && model->overflow ? TAKE_POINTER(model) : NULL;
}

void model_free(Model *model)
{
    Placement *placement;
    Subject *subject;
    void *counted;

    if (!model)
        return;
    HASHMAP_FOREACH (placement, &model->placement_by_path)
        free(placement);
    for (int kind = 0; kind < SUBJECT_KIND_COUNT; kind++) {
        SUBJECT_FOREACH (subject, model, kind)
            subject_free(model, subject);
        free(model->subjects[kind].items);
    }
    HASHMAP_FOREACH (counted, &model->incident_counts_by_group)
        free(counted);
    hashmap_done(&model->incident_counts_by_group);
    model_forget_users(model);
    free(model->growing.serials);
    hashmap_done(&model->by_serial);
    hashmap_done(&model->jvm_by_serial);
    hashmap_done(&model->process_by_pid);
    hashmap_done(&model->group_by_name);
    hashmap_done(&model->cgroup_by_path);
    hashmap_done(&model->placement_by_path);
    free(model);
}

void model_reconfigure(Model *model, const Settings *settings)
{
    model->settings = settings;
    policy_forget(model);
}

void model_begin_poll(Model *model, double time, double boot_unix_time)
{
    model->time = time;
    model->boot_unix_time = boot_unix_time;
}

void model_end_poll(Model *model)
{
    const ExportSettings *export = &model->settings->export;

    model->host->processes = model->subjects[SUBJECT_PROCESS].count;
    policy_apply(model);
    pools_sample(model);
    size_t alerting = alerts_settle(model);
    groups_settle(model);
    export_choose(model, SUBJECT_PROCESS, export->top_processes + MIN(alerting, MAX_ALERTING_PROCESSES));
    export_choose_profiled(model);
    export_choose(model, SUBJECT_GROUP, export->max_groups);
    groups_settle_overflow(model);
    if (!export_choose(model, SUBJECT_POOL, export->max_pools))
        model->health.bound_hits[BOUND_EXPORTED_POOLS]++;
    if (!export_choose(model, SUBJECT_CGROUP, export->max_cgroups))
        model->health.bound_hits[BOUND_CGROUPS]++;
    model->health.polls++;
    model->generation++;
}

void model_last_look(const Model *model, Process *process)
{
    if (model->last_look)
        model->last_look(process, model->last_look_context);
}

static const Pool *find_pool(const Model *model, const char *key)
{
    uint64_t pid;

    if (!scan_number(&key, &pid) || pid > INT32_MAX || *key != '/')
        return NULL;
    return pool_find(process_find(model, (pid_t)pid), key + 1);
}

const Subject *model_find(const Model *model, SubjectKind kind, const char *key)
{
    const Cgroup *cgroup;

    switch (kind) {
    case SUBJECT_CGROUP:
        cgroup = cgroup_find(model, key);
        return cgroup && !cgroup->subject.unlisted ? &cgroup->subject : NULL;
    case SUBJECT_PROCESS:
        return (const Subject *)process_find(model, proc_pid_from_name(key));
    case SUBJECT_POOL:
        return (const Subject *)find_pool(model, key);
    case SUBJECT_GROUP:
        return (const Subject *)group_find(model, key);
    default:
        return &model->host->subject;
    }
}

const char *model_user_name(const Model *model, uid_t uid)
{
    const User *user = hashmap_get(&model->user_by_uid, uid);

    return user && user->name[0] ? user->name : NULL;
}

void model_forget_users(Model *model)
{
    User *user;

    HASHMAP_FOREACH (user, &model->user_by_uid)
        free(user);
    hashmap_done(&model->user_by_uid);
}
