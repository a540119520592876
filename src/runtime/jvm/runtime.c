/* A JVM's operations: its agent's figures, its errors, and what its pools have beyond others. */
#include <math.h>

#include "base/file.h"
#include "model/kill.h"
#include "model/own-limit.h"
#include "runtime/jvm/counters.h"
#include "runtime/jvm/state.h"
#include "runtime/jvm/table.h"
#include "runtime/runtimes.h"

/* One exhaustion raises several errors, as each thread and each handler runs into it. */
#define SAME_EXHAUSTION_SECONDS 10

static const char *const error_names[JVM_OOM_KINDS] = {
    [JVM_OOM_HEAP] = "heap",
    [JVM_OOM_METASPACE] = "metaspace",
    [JVM_OOM_OTHER] = "other",
};

static SpaceReading read_space(const JvmSpace *space)
{
    return (SpaceReading){ jvm_figure(space->used_bytes), jvm_figure(space->committed_bytes),
                           jvm_figure(space->limit_bytes) };
}

/* The consumption is the use, garbage and all: without a collection, nothing else would show a leak. */
static void report_direct(Model *model, Jvm *jvm, const JvmDirect *direct)
{
    PoolReport report = { jvm_figure(direct->used_bytes),  NAN, NAN,
                          jvm_figure(direct->limit_bytes), 0,   .runtime = &jvm_runtime };

    if (isnan(report.used_bytes))
        return;
    retention_sample(&jvm->direct, &(RetentionInput){ model->time, jvm_figure(direct->collected_bytes),
                                                      report.limit_bytes, (double)direct->full_collections,
                                                      (double)direct->concurrent_collections });
    pool_report(model, jvm->state.process, JVM_DIRECT_POOL, &report);
}

static void read_table(Model *model, Process *process, int fd, UNUSED const TableHeader *table)
{
    Jvm *jvm = jvm_get(model, process);
    JvmHeader header;
    JvmDirect direct;
    int r = jvm ? jvm_table_read_figures(fd, &header, &direct) : -ENOMEM;

    for (int kind = 0; (r == 0 || r == -EAGAIN) && kind < JVM_OOM_KINDS; kind++)
        jvm->oom_errors[kind] = (double)header.oom_errors[kind];
    if (jvm && file_read_exactly(fd, &jvm->notes, sizeof jvm->notes, TABLE_NOTES_OFFSET) < 0)
        jvm->notes = 0;
    if (r < 0)
        return;
    const JvmFigures *figures = &header.figures;
    JvmReading reading = {
        .heap = read_space(&figures->heap),
        .metaspace = read_space(&figures->metaspace),
        .collections = jvm_figure(figures->collections),
        .full_collections = jvm_figure(figures->full_collections),
        .concurrent_collections = jvm_figure(figures->concurrent_collections),
        .heap_is_shared = figures->flags & JVM_FLAG_HEAP_IS_SHARED,
    };
    double collected_bytes = reading.collections == 0 ? NAN : jvm_figure(figures->collected_bytes);

    jvm->sampler_taken = figures->flags & JVM_FLAG_SAMPLER_TAKEN;
    jvm_report(model, jvm, JVM_FROM_AGENT, &reading,
               isnan(collected_bytes) ? reading.heap.used_bytes : collected_bytes);
    report_direct(model, jvm, &direct);
}

static const char *pool_of_error(JvmOomKind kind)
{
    return kind == JVM_OOM_METASPACE ? JVM_METASPACE_POOL : JVM_HEAP_POOL;
}

static void publish_error(const Model *model, const Process *process, JvmOomKind kind)
{
    const Pool *pool = kind == JVM_OOM_OTHER ? NULL : pool_find(process, pool_of_error(kind));

    events_publish(&model->events,
                   &(Event){ EVENT_RUNTIME_OOM, process->subject.serial, 1, pool ? LIMIT_POOL : LIMIT_UNKNOWN,
                             pool ? pool->report.limit_bytes : NAN,
                             .oom = { error_names[kind], pool ? pool->subject.serial : 0 } });
}

static void publish_errors(Model *model, Process *process)
{
    Jvm *jvm = jvm_of(process);

    if (!jvm || jvm->status != JVM_FROM_AGENT)
        return;
    /* What an older JVM counted before our first look, an earlier daemon has seen. */
    bool is_news = jvm->errors_noted || process->start_time > model->start_time;
    for (JvmOomKind kind = 0; kind < JVM_OOM_KINDS; kind++) {
        if (is_news && jvm->oom_errors[kind] > jvm->noted_errors[kind] &&
            (jvm->error_time == 0 || model->time - jvm->error_time >= SAME_EXHAUSTION_SECONDS)) {
            jvm->error_time = model->time;
            publish_error(model, process, kind);
        }
        jvm->noted_errors[kind] = jvm->oom_errors[kind];
    }
    jvm->errors_noted = true;
}

static bool heap_was_full(const Model *model, const Jvm *jvm)
{
    double usable_bytes = jvm->reading.heap.limit_bytes - jvm->reading.unusable_bytes;

    return approach_reached(&jvm->heap_approach, JVM_FULL_SHARE * usable_bytes, model->time) ||
           kill_is_recent(model, jvm->full_time, model->time);
}

static bool ran_out(const Model *model, const Process *process, OwnLimit *ret)
{
    const Jvm *jvm = jvm_of(process);
    const SpaceReading *metaspace = &jvm->reading.metaspace;
    bool is_sure = jvm->notes & JVM_NOTE_OOM_EXIT;
    bool of_metaspace = approach_reached(&jvm->metaspace_approach, metaspace->limit_bytes, model->time) ||
                        (is_sure && metaspace->committed_bytes >= JVM_FULL_SHARE * metaspace->limit_bytes);
    JvmOomKind kind = of_metaspace ? JVM_OOM_METASPACE : JVM_OOM_HEAP;
    const Pool *pool = pool_find(process, pool_of_error(kind));

    /* An error that the agent heard of is an incident already. */
    if (!pool || jvm->notes & JVM_NOTE_SHUT_DOWN ||
        (!is_sure && (jvm->notes & JVM_NOTE_WATCHED || jvm->error_time > 0 ||
                      !(of_metaspace || heap_was_full(model, jvm)))))
        return false;
    *ret = (OwnLimit){ LIMIT_POOL, pool->report.limit_bytes, &pool->subject, error_names[kind], is_sure };
    return true;
}

static void oom_errors(const Pool *pool, OomErrors *errors)
{
    const Jvm *jvm = jvm_of(pool->process);

    for (JvmOomKind kind = 0; jvm->status == JVM_FROM_AGENT && kind < JVM_OOM_KINDS; kind++)
        if (streq(pool->name, pool_of_error(kind))) {
            errors->kinds[errors->count] = error_names[kind];
            errors->counts[errors->count++] = jvm->oom_errors[kind];
        }
}

static void pool_figures(const Pool *pool, Figures *figures)
{
    const Jvm *jvm = jvm_of(pool->process);

    if (streq(pool->name, JVM_DIRECT_POOL))
        figures->values[FIELD_PROVEN] = proof_bytes(&jvm->direct.proof);
    if (!streq(pool->name, JVM_HEAP_POOL))
        return;
    figures->values[FIELD_PROVEN] = proof_bytes(&jvm->proof);
    figures->values[FIELD_COLLECTIONS] = jvm->reading.collections;
    figures->values[FIELD_FULL_COLLECTIONS] = jvm->reading.full_collections;
}

/* Old garbage looks like a leak, so the heap's alert goes as far as collections bear out, and no further. */
static void revise_heap(const Jvm *jvm, const Subject *heap, Outlook *outlook)
{
    double proven_bytes = proof_bytes(&jvm->proof);
    Alert proven =
        isnan(proven_bytes) ? ALERT_NONE : forecast_alert_at(&heap->estimator.forecast, proven_bytes);

    /* Once raised, it falls when the forecast's own does. */
    outlook->alert = MIN(MAX((Alert)heap->alert, proven), outlook->alert);
    if (!heap->warming_up)
        fill_revise(&jvm->fill, &jvm->latest, outlook);
}

static void revise_direct(const Retention *direct, const Subject *pool, Outlook *outlook)
{
    retention_revise(direct, &pool->estimator.forecast, (Alert)pool->alert, outlook);
    if (!pool->warming_up)
        fill_revise(&direct->fill, &direct->latest, outlook);
}

static void revise_outlook(const Pool *pool, Outlook *outlook)
{
    const Jvm *jvm = jvm_of(pool->process);

    if (streq(pool->name, JVM_HEAP_POOL))
        revise_heap(jvm, &pool->subject, outlook);
    else if (streq(pool->name, JVM_DIRECT_POOL))
        revise_direct(&jvm->direct, &pool->subject, outlook);
}

static OldCollections old_collections(const Process *process)
{
    const Jvm *jvm = jvm_of(process);

    return jvm ? (OldCollections){ jvm->reading.full_collections, jvm->reading.concurrent_collections }
               : (OldCollections){ 0 };
}

const Runtime jvm_runtime = {
    .kind = AGENT_JVM,
    .language = "java",
    .has_survivors = true,
    .second_agent = "The process has a JVM agent already.", /* two copies of it would take turns */
    .read_table = read_table,
    .release_table = jvm_forget,
    .old_collections = old_collections,
    .publish_errors = publish_errors,
    .state_size = sizeof(Jvm),
    .consider = jvms_consider,
    .poll = jvms_poll,
    .status = jvm_status_name,
    .problem = jvm_problem,
    .beyond_heap = jvm_beyond_heap,
    .ran_out = ran_out,
    .pool_figures = pool_figures,
    .revise_outlook = revise_outlook,
    .oom_errors = oom_errors,
};
