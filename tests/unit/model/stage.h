/* A model driven by hand, in simulated time. */
#pragma once

#include <stdio.h>

#include "config/parse.h"
#include "model/group.h"
#include "model/model.h"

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
    group_assign(process, group_get(stage->model, name));
    return process;
}

static inline void stage_poll(Stage *stage, double seconds_later)
{
    Process *process;

    model_begin_poll(stage->model, stage->model->time + seconds_later, 0);
    SUBJECT_FOREACH (process, stage->model, SUBJECT_PROCESS)
        process_sample(stage->model, process);
    model_end_poll(stage->model);
}

static inline double stage_figure(const Stage *stage, const void *subject, FieldId id)
{
    Figures figures;

    subject_figures(stage->model, subject, &figures);
    return figures.values[id];
}
