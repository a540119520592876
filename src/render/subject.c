#include "render/subject.h"

#include <math.h>
#include <stdio.h>

#include "model/kinds.h"
#include "model/limit-alert.h"
#include "model/surge.h"
#include "render/limit-alerts.h"
#include "render/why.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

void render_time(Json *json, const Model *model)
{
    json_number(json, "time", model->boot_unix_time + model->time, 3);
}

void render_withheld(Json *json, const Viewer *viewer)
{
    if (!viewer->all_processes)
        json_string(json, "withheld", viewer_refuse_processes(viewer).text);
}

void render_pod_names(Json *json, PodNames names)
{
    json_string(json, "pod_namespace", names.pod_namespace);
    json_string(json, "pod_name", names.pod_name);
    json_string(json, "container_name", names.container_name);
}

void render_labels(Json *json, const Subject *subject)
{
    Labels labels;

    subject_labels(subject, &labels);
    for (size_t i = 0; i < labels.count; i++)
        if (labels.items[i].value == labels.number)
            json_number(json, labels.items[i].name, strtod(labels.number, NULL), 0);
        else
            json_string(json, labels.items[i].name, labels.items[i].value);
    if (subject_process(subject))
        json_string(json, "program", process_program(subject_process(subject)));
    if (subject_process(subject) || subject->kind == SUBJECT_CGROUP)
        render_pod_names(json, subject_pod_names(subject));
}

static void render_runtime(Json *json, const Process *process)
{
    char text[128] = "";

    json_string(json, "runtime", runtime_infos[process_runtime(process)]->name);
    for (int kind = 0, length = 0; kind < AGENT_KINDS; kind++)
        if (process->agents & 1U << kind)
            length += snprintf(text + length, sizeof text - (size_t)length, "%s%s", length ? "," : "",
                               runtime_infos[kind]->name);
    json_string(json, "agent", process->agents ? text : NULL);
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        if (!runtimes[kind]->status)
            continue;
        stpcpy(stpcpy(text, runtime_infos[kind]->name), "_status");
        json_string(json, text, runtimes[kind]->status(process));
        stpcpy(stpcpy(text, runtime_infos[kind]->name), "_problem");
        json_string(json, text, runtimes[kind]->problem(process));
    }
}

static void render_process_details(Json *json, const Model *model, const Process *process)
{
    const ProcStatus *status = &process->status;

    json_number(json, "ppid", process->parent, 0);
    json_number(json, "namespace_pid", status->namespace_pid > 0 ? (double)status->namespace_pid : NAN, 0);
    json_number(json, "uid", status->uid != UID_UNKNOWN ? (double)status->uid : NAN, 0);
    json_string(json, "user", model_user_name(model, status->uid));
    json_string(json, "cgroup", process_cgroup_path(process));
    render_runtime(json, process);
    json_string(json, "pss_status", process_pss_status(model, process));
    json_number(json, "start_time_seconds", model->boot_unix_time + process->start_time, 2);
    json_number(json, "poll_interval_seconds", process->poll_interval_seconds, 3);
}

static void render_growers(Json *json, const Model *model, const Viewer *viewer, const Subject *scope)
{
    Growers growers = growers_in(model, scope);

    json_open_array(json, "growers");
    for (size_t i = 0; i < growers.count; i++) {
        if (!viewer_sees(viewer, &growers.processes[i]->subject))
            continue;
        json_open_object(json, NULL);
        json_number(json, "pid", growers.processes[i]->pid, 0);
        json_string(json, "comm", growers.processes[i]->comm);
        json_string(json, "program", process_program(growers.processes[i]));
        json_number(json, fields[FIELD_GROWTH].name, growers.bytes_per_second[i],
                    field_decimals(FIELD_GROWTH));
        json_close_object(json);
    }
    json_close_array(json);
}

static int compare_urgency(const void *left, const void *right)
{
    const LimitAlert *a = left, *b = right;
    double a_seconds = fmin(a->time_to_limit_seconds, INFINITY),
           b_seconds = fmin(b->time_to_limit_seconds, INFINITY);

    if (a->alert != b->alert)
        return a->alert > b->alert ? -1 : 1;
    return (a_seconds > b_seconds) - (a_seconds < b_seconds);
}

static void render_alert(Json *json, const Model *model, const Viewer *viewer, const LimitAlert *limit)
{
    const Subject *owner = limit->owner;
    const Pool *pool = owner->kind == SUBJECT_POOL ? (const Pool *)owner : NULL;
    const Process *process = subject_process(owner), *suspect = limit_suspect(model, owner);
    const Placement *cgroup = owner->kind == SUBJECT_CGROUP ? ((const Cgroup *)owner)->placement : NULL;
    const Placement *placement = process ? process->placement : cgroup;

    json_open_object(json, NULL);
    json_string(json, "alert", field_word(FIELD_ALERT, limit->alert));
    json_string(json, "reason", limit_alert_reason(limit));
    json_number(json, "stall_ratio", limit->stall_share, 2);
    json_string(json, "limit_kind", limit_kind_name(limit->kind));
    json_string(json, "limit_cgroup", cgroup ? cgroup->path : NULL);
    json_number(json, fields[FIELD_LIMIT].name, limit->limit_bytes, 0);
    json_number(json, fields[FIELD_TIME_TO_LIMIT].name, limit->time_to_limit_seconds, 3);
    json_string(json, "unit", placement ? placement->workload.unit : NULL);
    render_pod_names(json, placement_names(placement));
    json_number(json, "pid", process ? (double)process->pid : NAN, 0);
    json_string(json, "comm", process ? process->comm : NULL);
    json_string(json, "program",
                suspect && viewer_sees(viewer, &suspect->subject) ? process_program(suspect) : NULL);
    json_number(json, fields[FIELD_GROWTH].name, limit->growth_bytes_per_second, 3);
    json_string(json, "pool", pool ? pool->name : NULL);
    render_growers(json, model, viewer, owner);
    json_open_object(json, "why");
    render_why(json, model, owner, &(Question){ viewer, .at_limit = !isnan(limit->stall_share) });
    json_close_object(json);
    json_close_object(json);
}

static void render_surges(Json *json, const Model *model, const Viewer *viewer)
{
    Surge surges[MAX_SURGES];
    size_t count = surges_find(model, surges);

    json_open_array(json, "rising");
    for (const Surge *surge = surges; surge < surges + count; surge++) {
        const Subject *subject = &surge->process->subject;

        if (!viewer_sees(viewer, subject))
            continue;
        json_open_object(json, NULL);
        render_subject(json, model, viewer, subject);
        json_number(json, "rise_bytes_per_second", surge->bytes_per_second, 0);
        json_close_object(json);
    }
    json_close_array(json);
}

void render_alerts(Json *json, const Model *model, const Viewer *viewer)
{
    LimitAlerts limits;

    limit_alerts_find(model, &limits);
    qsort(limits.items, limits.count, sizeof(LimitAlert), compare_urgency);
    json_open_array(json, "alerts");
    for (size_t i = 0; i < limits.count; i++)
        if (viewer_sees(viewer, limits.items[i].owner))
            render_alert(json, model, viewer, &limits.items[i]);
    json_close_array(json);
    render_surges(json, model, viewer);
}

static void render_oom_errors(Json *json, const Pool *pool)
{
    OomErrors errors = pool_oom_errors(pool);

    json_open_object(json, "oom_errors_by_kind");
    for (size_t i = 0; i < errors.count; i++)
        json_number(json, errors.kinds[i], errors.counts[i], 0);
    json_close_object(json);
}

static void render_figures(Json *json, const Model *model, const Subject *subject, bool with_room)
{
    Figures figures;

    subject_figures(model, subject, &figures);
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        bool is_room =
            id == FIELD_LIMIT || id == FIELD_HEADROOM || id == FIELD_SWAP_HEADROOM || id == FIELD_SURPLUS;

        if (!field_applies(id, subject->kind) || (is_room && !with_room))
            continue;
        if (fields[id].unit == UNIT_WORD)
            json_string(json, fields[id].name, field_word(id, figures.values[id]));
        else
            json_number(json, fields[id].name, figures.values[id], field_decimals(id));
    }
}

void render_subject(Json *json, const Model *model, const Viewer *viewer, const Subject *subject)
{
    render_labels(json, subject);
    if (subject->kind == SUBJECT_PROCESS)
        render_process_details(json, model, (const Process *)subject);
    if (subject->kind == SUBJECT_POOL)
        render_oom_errors(json, (const Pool *)subject);
    if (subject->kind == SUBJECT_CGROUP || subject->kind == SUBJECT_HOST)
        render_growers(json, model, viewer, subject);
    if (field_applies(FIELD_GROWTH, subject->kind))
        json_number(json, "doubling_seconds", subject_outlook(subject).doubling_seconds, 1);
    if (field_applies(FIELD_LIMIT, subject->kind)) {
        Headroom room = subject_headroom(model, subject);
        json_string(json, "limit_kind", limit_kind_name(room.kind));
        json_string(json, "limit_cgroup", room.cgroup ? room.cgroup->placement->path : NULL);
    }

    render_figures(json, model, subject, true);
}

void render_process_remains(Json *json, const Model *model, const Process *process)
{
    render_labels(json, &process->subject);
    render_process_details(json, model, process);
    render_figures(json, model, &process->subject, false);
}

void render_subject_in_full(Json *json, const Model *model, const Viewer *viewer, const Subject *subject)
{
    render_subject(json, model, viewer, subject);
    if (subject->kind != SUBJECT_PROCESS)
        return;
    json_open_array(json, "pools");
    for (const Pool *pool = ((const Process *)subject)->pools; pool; pool = pool->next) {
        json_open_object(json, NULL);
        render_subject(json, model, viewer, &pool->subject);
        json_close_object(json);
    }
    json_close_array(json);
}

void render_history(Json *json, const Model *model, const Subject *subject)
{
    json_string(json, "subject", subject_names[subject->kind].singular);
    render_labels(json, subject);
    json_number(json, "capacity", subject->history->capacity, 0);
    render_points(json, "points", model, subject);
}

void render_points(Json *json, const char *key, const Model *model, const Subject *subject)
{
    const History *history = subject ? subject->history : NULL;

    json_open_array(json, key);
    for (uint32_t i = 0; history && i < history->count; i++) {
        const HistoryPoint *point = &history->points[i];

        json_open_object(json, NULL);
        json_number(json, "time", model->boot_unix_time + history_time(history, i), 3);
        json_number(json, fields[FIELD_CONSUMPTION].name, point->consumption_bytes, 0);
        json_number(json, fields[FIELD_AVERAGE].name, point->average_bytes, 0);
        json_number(json, fields[FIELD_PADDED].name, point->padded_bytes, 0);
        json_close_object(json);
    }
    json_close_array(json);
}

void render_sparkline(Json *json, const Subject *subject, size_t count)
{
    double figures[MAX_SPARKLINE];

    count = history_resample(subject->history, HOUR_SECONDS, figures, count);
    json_open_array(json, "sparkline");
    for (size_t i = 0; i < count; i++)
        json_number(json, NULL, figures[i], 0);
    json_close_array(json);
}
