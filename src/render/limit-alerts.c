#include "render/limit-alerts.h"

#include <errno.h>

#include "model/limit-alert.h"
#include "why/why.h"

const Process *limit_suspect(const Model *model, const Subject *owner)
{
    if (subject_process(owner))
        return subject_process(owner);

    Growers growers = growers_in(model, owner);
    return growers.count > 0 ? growers.processes[0] : scope_find_leader(model, owner);
}

static void append_pid(Buffer *labels, const Process *process)
{
    buffer_printf(labels, ",pid=\"%d\"", process->pid);
}

static const char *limit_labels(Buffer *labels, const LimitAlert *limit, bool with_pid)
{
    buffer_clear(labels);
    exposition_append_label(labels, 0, "limit_kind", limit_kind_name(limit->kind));
    if (limit->owner->kind == SUBJECT_CGROUP)
        exposition_append_label(labels, 0, "limit_cgroup", ((const Cgroup *)limit->owner)->placement->path);
    if (limit->owner->kind == SUBJECT_PROCESS && with_pid)
        append_pid(labels, (const Process *)limit->owner);
    if (limit->owner->kind == SUBJECT_POOL) {
        append_pid(labels, ((const Pool *)limit->owner)->process);
        exposition_append_label(labels, 0, "pool", ((const Pool *)limit->owner)->name);
    }
    return buffer_text(labels);
}

static void render_growers(Exposition *exposition, const Model *model, const LimitAlert *limit,
                           Buffer *labels)
{
    Growers growers = growers_in(model, limit->owner);

    for (size_t i = 0; i < growers.count; i++) {
        const Process *process = growers.processes[i];

        limit_labels(labels, limit, false);
        append_pid(labels, process);
        exposition_append_label(labels, 0, "comm", process->comm);
        exposition_append_label(labels, 0, "program", process_program(process));
        exposition_append_label(labels, 0, "unit", process_unit(process));
        exposition_sample(exposition, buffer_text(labels), growers.bytes_per_second[i], 3);
    }
}

static void render_info(Exposition *exposition, const Model *model, const LimitAlert *limit, Buffer *labels)
{
    const Process *suspect = limit_suspect(model, limit->owner);
    const char *unit =
        limit->owner->kind == SUBJECT_CGROUP ? ((const Cgroup *)limit->owner)->placement->workload.unit : "";
    Why why;

    why_explain(model, limit->owner, &(Question){ &VIEWER_OF_EVERYTHING, .at_limit = true }, &why);
    limit_labels(labels, limit, true);
    exposition_append_label(labels, 0, "program", suspect ? process_program(suspect) : "");
    exposition_append_label(labels, 0, "unit",
                            suspect && process_unit(suspect)[0] ? process_unit(suspect) : unit);
    exposition_append_label(labels, 0, "cause", why.cause ?: "");
    exposition_append_label(labels, 0, "attach", why.unattached ? buffer_text(&why.next) : "");
    exposition_sample(exposition, buffer_text(labels), 1, 0);
    why_done(&why);
}

int render_limit_alerts(Exposition *exposition, const Model *model)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };
    LimitAlerts limits;

    limit_alerts_find(model, &limits);
    const LimitAlert *end = limits.items + limits.count;

    exposition_family(exposition, "memmond_limit_alert_level",
                      "The worst alert under this limit: 1 for a warning, 2 for critical.");
    for (const LimitAlert *limit = limits.items; limit < end; limit++) {
        limit_labels(&labels, limit, true);
        exposition_append_label(&labels, 0, "reason", limit_alert_reason(limit));
        exposition_sample(exposition, buffer_text(&labels), limit->alert, 0);
    }
    exposition_family(
        exposition, "memmond_limit_info",
        "Always 1, with the program, unit and kind of memory behind the alert under this limit.");
    for (const LimitAlert *limit = limits.items; limit < end; limit++)
        render_info(exposition, model, limit, &labels);
    exposition_family(exposition, "memmond_limit_growth_bytes_per_second", "Growth toward this limit.");
    for (const LimitAlert *limit = limits.items; limit < end; limit++)
        exposition_sample(exposition, limit_labels(&labels, limit, true), limit->growth_bytes_per_second, 3);
    exposition_family(exposition, "memmond_limit_stall_ratio",
                      "The share of its time that a cgroup under this limit loses by waiting for memory.");
    for (const LimitAlert *limit = limits.items; limit < end; limit++)
        exposition_sample(exposition, limit_labels(&labels, limit, true), limit->stall_share, 2);
    exposition_family(exposition, "memmond_limit_time_to_limit_seconds",
                      "The least time until this limit is reached.");
    for (const LimitAlert *limit = limits.items; limit < end; limit++)
        exposition_sample(exposition, limit_labels(&labels, limit, true), limit->time_to_limit_seconds, 3);
    exposition_family(exposition, "memmond_limit_grower_bytes_per_second",
                      "Growth of a process under this limit.");
    for (const LimitAlert *limit = limits.items; limit < end; limit++)
        render_growers(exposition, model, limit, &labels);
    return labels.failed ? -ENOMEM : 0;
}
