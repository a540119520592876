#include "model/lifecycle.h"

#include "base/clock.h"
#include "model/alerts.h"
#include "model/ending.h"
#include "model/export.h"
#include "model/group-sums.h"
#include "model/host.h"
#include "model/policy.h"
#include "model/pool.h"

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
    model->start_time = clock_since_boot();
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
    model->events = (Events){ 0 };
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
    container_logs_done(&model->container_logs);
    free(model->growing.serials);
    hashmap_done(&model->by_serial);
    hashmap_done(&model->runtime_by_serial);
    hashmap_done(&model->sharer_by_serial);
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

void process_free(Model *model, Process *process)
{
    events_publish(&model->events, &(Event){ EVENT_PROCESS_EXITED, .serial = process->subject.serial });
    if (process->subject.history->capacity == HISTORY_LONG)
        model->long_histories--;
    while (process->pools)
        pool_free(model, process->pools);
    process_forget_runtime(model, process);
    alert_end(model, &process->subject, process, true);
    process_set_group(process, NULL);
    process_place(model, process, NULL, NULL);
    hashmap_remove(&model->sharer_by_serial, process->subject.serial);
    hashmap_remove(&model->process_by_pid, (uint64_t)process->pid);
    subject_free(model, &process->subject);
}
