/* A model driven by hand, in simulated time. */
#pragma once

#include <stdio.h>

#include "config/parse.h"
#include "model/group.h"
#include "model/host.h"
#include "model/lifecycle.h"
#include "model/model.h"

#define STAGE_HOST_BYTES (4 * GIB)

typedef struct Stage {
    Settings *settings;
    Model *model;
} Stage;

static inline Stage stage_new(const char *settings_text)
{
    Settings *settings = good_settings(settings_text);

    return (Stage){ settings, model_new(settings) };
}

static inline void stage_done(Stage *stage)
{
    model_free(stage->model);
    settings_free(stage->settings);
}

static inline Process *stage_start(Stage *stage, pid_t pid, const char *name, double bytes)
{
    ProcStat stat = { 0 };

    snprintf(stat.comm, sizeof stat.comm, "%s", name);
    Process *process = process_new(stage->model, pid, &stat);
    process->status.anon_bytes = bytes;
    process->status.swap_bytes = 0;
    process_set_group(process, group_get(stage->model, name));
    return process;
}

static inline Cgroup *stage_cgroup(Stage *stage, Cgroup *parent, const char *path, double max, double pinned)
{
    Cgroup *cgroup = cgroup_new(stage->model, parent, path);

    cgroup->limits = (CgroupLimits){ max, INFINITY, INFINITY, INFINITY, .may_swap = true };
    cgroup->usage = (CgroupUsage){ .pinned_bytes = pinned };
    cgroup_sample(stage->model, cgroup);
    return cgroup;
}

/* Each cgroup, and the host, is charged with what its processes hold. */
static inline void stage_poll(Stage *stage, double seconds_later)
{
    Model *model = stage->model;
    Meminfo host = { .total_bytes = STAGE_HOST_BYTES, .available_bytes = STAGE_HOST_BYTES };
    Process *process;
    Cgroup *cgroup;

    model_begin_poll(model, model->time + seconds_later, model->boot_unix_time);
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        cgroup->usage.pinned_bytes = 0;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        host.available_bytes -= process_consumption(process);
        for (cgroup = process->cgroup; cgroup; cgroup = cgroup->parent)
            cgroup->usage.pinned_bytes += process_consumption(process);
    }

    host_sample(model, &host);
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        cgroup_sample(model, cgroup);
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        process_sample(model, process);
    model_end_poll(model);
}

static inline double stage_figure(const Stage *stage, const void *subject, FieldId id)
{
    Figures figures;

    subject_figures(stage->model, subject, &figures);
    return figures.values[id];
}
