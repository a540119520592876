#include "model/policy.h"

#include <math.h>

#include "model/process.h"

static bool override_applies(const ForecastOverride *override, const Process *process)
{
    const char *unit = process_unit(process);

    return (!override->group.given ||
            (process->group && string_list_matches(&override->group, process->group->name))) &&
           (!override->unit.given || (unit[0] && string_list_matches(&override->unit, unit)));
}

/* Patterns are matched only when the group or the cgroup is new. */
static void apply_to_process(const Model *model, Process *process)
{
    const ForecastSettings *settings = &model->settings->forecast;
    uint64_t key = process->cgroup_hash + (process->group ? process->group->subject.serial : 0) + 1;

    if (process->policy_key != key) {
        process->policy_key = key;
        process->subject.silent = false;
        process->warmup_seconds = 0;
        for (size_t i = 0; i < settings->count; i++)
            if (override_applies(&settings->overrides[i], process)) {
                process->subject.silent |= !settings->overrides[i].alerts;
                process->warmup_seconds =
                    fmax(process->warmup_seconds, settings->overrides[i].warmup_seconds);
            }
    }
    process->subject.warming_up =
        process->warmup_seconds > 0 && model->time - process->start_time < process->warmup_seconds;
}

/* Such as a health check's shell, which must not end a service's silence for a poll. */
static bool is_passing(const Model *model, const Process *process, const Cgroup *cgroup)
{
    return model->time - process->start_time < MINUTE_SECONDS &&
           process_consumption(process) < cgroup_consumption(cgroup) / 10;
}

/* A limit that others share stays watched, since they would be hurt too. */
static void pass_on_to_cgroups(const Model *model, const Process *process)
{
    for (Cgroup *cgroup = process->cgroup; cgroup; cgroup = cgroup->parent) {
        bool first = !cgroup->has_policy;

        if (is_passing(model, process, cgroup))
            return;
        cgroup->has_policy = true;
        cgroup->subject.silent = process->subject.silent && (first || cgroup->subject.silent);
        cgroup->subject.warming_up = process->subject.warming_up && (first || cgroup->subject.warming_up);
    }
}

void policy_apply(Model *model)
{
    Process *process;
    Cgroup *cgroup;

    if (model->settings->forecast.count == 0)
        return;
    /* One that is empty, as during a restart, stays as it was. */
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        cgroup->has_policy = false;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        apply_to_process(model, process);
        pass_on_to_cgroups(model, process);
    }
}

void policy_forget(Model *model)
{
    Process *process;
    Cgroup *cgroup;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        process->policy_key = 0;
        process->subject.silent = process->subject.warming_up = false;
    }
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        cgroup->subject.silent = cgroup->subject.warming_up = false;
    policy_apply(model);
}
