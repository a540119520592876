#include "incident/evidence.h"

#include "base/clock.h"
#include "model/pool.h"
#include "model/selection.h"
#include "render/profile.h"
#include "render/subject.h"
#include "render/why.h"

#define MIN_SHARE_OF_PEAK 0.75

enum {
    MAX_NEIGHBOURS = 10,
    LIVE_STACKS = 200,
    LIVE_BYTES = 512 << 10,
    OTHER_STACKS = 50,
    OTHER_BYTES = 128 << 10,
};

static const char *cause_cgroup_path(const Cause *cause)
{
    return cause->process  ? process_cgroup_path(cause->process)
           : cause->cgroup ? cause->cgroup->placement->path
                           : "";
}

static const Placement *cause_placement(const Cause *cause)
{
    return cause->process ? cause->process->placement : cause->cgroup ? cause->cgroup->placement : NULL;
}

static uid_t cause_owner(const Cause *cause)
{
    return cause->process ? cause->process->status.owner : 0;
}

static const Cgroup *limit_cgroup(const Cause *cause)
{
    return cause->limit_kind == LIMIT_CGROUP ? (const Cgroup *)cause->limit_owner : NULL;
}

static const Pool *limit_pool(const Cause *cause)
{
    return cause->limit_kind == LIMIT_POOL ? (const Pool *)cause->limit_owner : NULL;
}

/* A program that ends itself at an rlimit may be last read when it has freed most of its memory. */
static const MappedTrend *exit_trend(const Cause *cause)
{
    return cause->process && cause->kind == INCIDENT_OOM_EXIT ? cause->process->mapped : NULL;
}

/* These limits are not on the consumption of the process. */
static double used_bytes(const Cause *cause)
{
    const MappedTrend *mapped = exit_trend(cause);

    if (limit_pool(cause))
        return fmax(pool_consumption(limit_pool(cause)), limit_pool(cause)->report.used_bytes);
    if (cause->process && cause->limit_kind == LIMIT_ADDRESS_SPACE)
        return fmax(cause->process->status.virtual_bytes, mapped ? mapped->address_space.risen_bytes : 0);
    if (cause->process && cause->limit_kind == LIMIT_DATA)
        return fmax(cause->process->status.data_bytes, mapped ? mapped->data.risen_bytes : 0);
    return NAN;
}

static double held_bytes(const Cause *cause)
{
    if (!cause->process)
        return NAN;
    return exit_trend(cause) ? fmax(process_consumption(cause->process),
                                    estimator_recent_peak(&cause->process->subject.estimator))
                             : process_consumption(cause->process);
}

IncidentSummary evidence_summarize(const Cause *cause)
{
    Label labels[] = { { "unit", "" }, { "container_id", "" }, { "pod_uid", "" } };

    workload_labels(cause_placement(cause), labels);
    return (IncidentSummary){
        .kind = cause->kind,
        .killer = cause->kind == INCIDENT_OOM_KILL ? killer_names[KILLER_KERNEL] : NULL,
        .certainty = cause->certainty,
        .pid = cause->pid,
        .owner = cause_owner(cause),
        .time = clock_seconds(CLOCK_REALTIME),
        .age_seconds = cause->process ? clock_since_boot() - cause->process->start_time : NAN,
        .consumption_bytes = held_bytes(cause),
        .limit_bytes = cause->limit_bytes,
        .used_bytes = used_bytes(cause),
        .stall_share = cause->stall_share,
        .comm = cause->comm,
        .program = cause->program ?: cause->comm,
        .pool = limit_pool(cause) ? limit_pool(cause)->name : NULL,
        .group = cause->group,
        .unit = labels[0].value,
        .container_id = labels[1].value,
        .pod_uid = labels[2].value,
        .names = placement_names(cause_placement(cause)),
        .cgroup = cause_cgroup_path(cause),
        .limit_kind = limit_kind_name(cause->limit_kind),
        .limit_cgroup = limit_cgroup(cause) ? limit_cgroup(cause)->placement->path : NULL,
        .oom_error = cause->oom_error,
    };
}

/* Whose growth led to the incident. */
static const Subject *history_subject(const Cause *cause)
{
    if (cause->limit_kind == LIMIT_POOL && cause->limit_owner)
        return cause->limit_owner;
    return cause->process ? &cause->process->subject : cause->limit_owner;
}

static void render_forecast(Json *json, const Subject *subject)
{
    Outlook outlook = subject_outlook(subject);

    json_open_object(json, "forecast");
    json_string(json, "subject", subject_names[subject->kind].singular);
    json_string(json, fields[FIELD_TREND].name, field_word(FIELD_TREND, outlook.trend));
    json_string(json, fields[FIELD_ALERT].name, field_word(FIELD_ALERT, subject_alert(subject)));
    json_number(json, fields[FIELD_GROWTH].name, outlook.growth_bytes_per_second, 3);
    json_number(json, fields[FIELD_TIME_TO_LIMIT].name, outlook.time_to_limit_seconds, 3);
    json_number(json, fields[FIELD_HEADROOM].name, subject->headroom_bytes, 0);
    json_number(json, fields[FIELD_CEILING].name, outlook.ceiling_bytes, 0);
    json_close_object(json);
}

/* Returns the largest process under the limit that is smaller than `previous`, or as large and older. */
static const Process *next_neighbour(const Model *model, const Cause *cause, const Process *previous)
{
    const Process *process, *best = NULL;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        double bytes = process_consumption(process);
        bool follows =
            !previous || bytes < process_consumption(previous) ||
            (bytes == process_consumption(previous) && process->subject.index < previous->subject.index);

        if (follows && process != cause->process && bytes > (best ? process_consumption(best) : 0) &&
            cgroup_is_within(process->cgroup, limit_cgroup(cause)))
            best = process;
    }
    return best;
}

static void render_neighbours(Json *json, const Model *model, const Cause *cause)
{
    const Process *process = NULL;

    json_open_array(json, "neighbours");
    for (int i = 0;
         i < MAX_NEIGHBOURS && !cause->is_past && (process = next_neighbour(model, cause, process)); i++) {
        json_open_object(json, NULL);
        render_labels(json, &process->subject);
        json_number(json, fields[FIELD_CONSUMPTION].name, process_consumption(process), 0);
        json_number(json, fields[FIELD_GROWTH].name,
                    subject_outlook(&process->subject).growth_bytes_per_second, 3);
        json_close_object(json);
    }
    json_close_array(json);
}

/* The owner of the limit, unless that was never seen near it: then the limit was not the reason, or it filled
 * between two reads. */
static const Subject *subject_to_explain(const Model *model, const Cause *cause)
{
    const Subject *owner = cause->limit_owner;
    bool is_shared = owner && (owner->kind == SUBJECT_HOST || owner->kind == SUBJECT_CGROUP);

    if (cause->is_past)
        return NULL;
    if (owner && (!is_shared || cause->kind != INCIDENT_OOM_KILL ||
                  scope_peak_bytes(model, owner) >= cause->limit_bytes / 2))
        return owner;
    return cause->process ? &cause->process->subject : NULL;
}

static void render_answer(Json *json, const Model *model, const Cause *cause)
{
    const Subject *subject = subject_to_explain(model, cause);

    if (!subject)
        return;
    json_open_object(json, "why");
    render_why(json, model, subject,
               &(Question){ &VIEWER_OF_EVERYTHING, true,
                            .victim = cause->kind == INCIDENT_OOM_KILL ? cause->process : NULL });
    json_close_object(json);
}

void evidence_render_facts(const Model *model, const Cause *cause, Evidence *evidence)
{
    const Subject *subject = history_subject(cause);
    Json json = { .output = &evidence->facts };

    if (cause->process) {
        json_open_object(&json, "process");
        render_process_remains(&json, model, cause->process);
        json_close_object(&json);
    } else {
        json_string(&json, "process", NULL);
    }
    /* A reading on the way out has no rlimit that binds, and so forecasts against another limit. */
    if (subject && !(exit_trend(cause) && subject->headroom_bytes > cause->limit_bytes))
        render_forecast(&json, cause->alerting ?: subject);
    else
        json_string(&json, "forecast", NULL);
    json_string(&json, "history_subject", subject ? subject_names[subject->kind].singular : NULL);
    render_points(&json, "history", model, subject);
    render_points(&json, "limit_history", model, cause->limit_owner == subject ? NULL : cause->limit_owner);
    render_neighbours(&(Json){ .output = &evidence->neighbours }, model, cause);
    render_answer(&(Json){ .output = &evidence->why }, model, cause);
}

static size_t stacks_in(HeapView view)
{
    return view == VIEW_LIVE ? LIVE_STACKS : OTHER_STACKS;
}

/* An exception that ends a program frees its memory on the way out. */
static void go_back_to_peak(HeapViews *views, const Agents *agents, const Process *process)
{
    CLEANUP(profile_freep) Profile *peak = NULL;

    if (agents_peak_profile(agents, process, &peak) < 0 ||
        views->profile->live_bytes >= MIN_SHARE_OF_PEAK * peak->live_bytes)
        return;
    peak->problem = "The program freed much of its heap before it ended, so this is the heap at its peak.";
    profile_free(views->profile);
    views->profile = TAKE_POINTER(peak);
}

void heap_views_take(HeapViews *views, const Agents *agents, const Cause *cause)
{
    const Process *process = cause->process;

    if (!process || !process->agents ||
        agents_profile(agents, process, clock_since_boot(), &views->profile) < 0)
        return;
    if (cause->kind == INCIDENT_OOM_EXIT)
        go_back_to_peak(views, agents, process);
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        views->stacks[view] = profile_narrow_copy(views->profile, view, stacks_in(view));
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        views->profile->truncated |= !views->stacks[view].items;
}

void heap_views_done(HeapViews *views)
{
    profile_free(views->profile);
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        free(views->stacks[view].items);
    *views = (HeapViews){ 0 };
}

void heap_views_render(const HeapViews *views, const Symbols *symbols, Evidence *evidence)
{
    if (!views->profile)
        return;
    symbols_attach(symbols, views->profile);
    for (HeapView view = 0; view < VIEW_COUNT; view++) {
        Profile selected = *views->profile;
        size_t count = views->stacks[view].count;
        CLEANUP(freep) Stack *stacks = malloc((count + 1) * sizeof *stacks);

        /* A copy, since more names may come, and then more stacks read the same. */
        selected.stacks = (StackList){ stacks, stacks ? count : 0, count };
        if (selected.stacks.count > 0)
            memcpy(stacks, views->stacks[view].items, count * sizeof *stacks);
        if (!stacks || profile_select(&selected, view, stacks_in(view)) < 0) {
            selected.stacks.count = 0;
            selected.truncated = true;
        }
        render_heap(&(Json){ .output = &evidence->heap[view] }, &selected, view,
                    view == VIEW_LIVE ? LIVE_BYTES : OTHER_BYTES);
    }
}
