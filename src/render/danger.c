#include "render/danger.h"

#include <errno.h>

#include "model/danger.h"

static void append_pid(Buffer *labels, const Process *process)
{
    buffer_printf(labels, ",pid=\"%d\"", process->pid);
}

static const char *limit_labels(Buffer *labels, const Danger *danger, bool with_pid)
{
    buffer_clear(labels);
    exposition_append_label(labels, 0, "limit_kind", limit_kind_name(danger->kind));
    if (danger->owner->kind == SUBJECT_CGROUP)
        exposition_append_label(labels, 0, "limit_cgroup", ((const Cgroup *)danger->owner)->placement->path);
    if (danger->owner->kind == SUBJECT_PROCESS && with_pid)
        append_pid(labels, (const Process *)danger->owner);
    if (danger->owner->kind == SUBJECT_POOL) {
        append_pid(labels, ((const Pool *)danger->owner)->process);
        exposition_append_label(labels, 0, "pool", ((const Pool *)danger->owner)->name);
    }
    return buffer_text(labels);
}

static void render_growers(Exposition *exposition, const Model *model, const Danger *danger, Buffer *labels)
{
    Growers growers = growers_in(model, danger->owner);

    for (size_t i = 0; i < growers.count; i++) {
        const Process *process = growers.processes[i];

        limit_labels(labels, danger, false);
        append_pid(labels, process);
        exposition_append_label(labels, 0, "comm", process->comm);
        exposition_append_label(labels, 0, "unit",
                                process->placement ? process->placement->workload.unit : "");
        exposition_sample(exposition, buffer_text(labels), growers.bytes_per_second[i], 3);
    }
}

int render_dangers(Exposition *exposition, const Model *model)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };
    Dangers dangers;

    dangers_find(model, &dangers);
    const Danger *end = dangers.items + dangers.count;

    exposition_family(exposition, "memmond_limit_alert_level",
                      "The worst alert under this limit: 1 for a warning, 2 for critical.");
    for (const Danger *danger = dangers.items; danger < end; danger++)
        exposition_sample(exposition, limit_labels(&labels, danger, true), danger->alert, 0);
    exposition_family(exposition, "memmond_limit_time_to_limit_seconds",
                      "The least time until this limit is reached.");
    for (const Danger *danger = dangers.items; danger < end; danger++)
        exposition_sample(exposition, limit_labels(&labels, danger, true), danger->time_to_limit_seconds, 3);
    exposition_family(exposition, "memmond_limit_grower_bytes_per_second",
                      "Growth of a process under this limit.");
    for (const Danger *danger = dangers.items; danger < end; danger++)
        render_growers(exposition, model, danger, &labels);
    return labels.failed ? -ENOMEM : 0;
}
