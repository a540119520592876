#include "runtime/jvm/state.h"

#include <math.h>

#include "model/model.h"

#define AGENT_CURE "load libmemmon-jvm.so, which needs no counters."

const char *const jvm_oom_kind_names[JVM_OOM_KINDS] = {
    [JVM_OOM_HEAP] = "heap",
    [JVM_OOM_METASPACE] = "metaspace",
    [JVM_OOM_OTHER] = "other",
};

static const struct {
    const char *name;
    const char *problem;
} statuses[] = {
    [JVM_PENDING] = { "pending", NULL },
    [JVM_FROM_AGENT] = { "agent", NULL },
    [JVM_FROM_COUNTERS] = { "counters", NULL },
    [JVM_DENIED] = { "denied", "The daemon may not read this JVM's counters; install the drop-in "
                               "jvm-counters.conf, or " AGENT_CURE },
    [JVM_MISSING] = { "missing", "This JVM has no counter file in its /tmp/hsperfdata_USER. It may run with "
                                 "-XX:+PerfDisableSharedMem or -XX:-UsePerfData, or its /tmp is read-only or "
                                 "was cleaned; mend that and restart it, or " AGENT_CURE },
    [JVM_STALE] = { "stale", "The counter file was left by an earlier process with this PID, and this JVM "
                             "keeps none; " AGENT_CURE },
    [JVM_MALFORMED] = { "malformed", "The counter file is damaged, is reached by a link, or is not a plain "
                                     "file of the JVM's user; restart the JVM, or " AGENT_CURE },
};

Jvm *jvm_get(Model *model, Process *process)
{
    if (process->jvm)
        return process->jvm;

    CLEANUP(freep) Jvm *jvm = calloc(1, sizeof *jvm);
    if (!jvm || hashmap_put(&model->jvm_by_serial, process->subject.serial, jvm) < 0)
        return NULL;
    jvm->process = process;
    return process->jvm = TAKE_POINTER(jvm);
}

void jvm_free(Model *model, Jvm *jvm)
{
    if (!jvm)
        return;
    jvm_fail(model, jvm, JVM_PENDING);
    hashmap_remove(&model->jvm_by_serial, jvm->process->subject.serial);
    jvm->process->jvm = NULL;
    free(jvm);
}

static bool has_figures(const Jvm *jvm)
{
    return jvm->status == JVM_FROM_AGENT || jvm->status == JVM_FROM_COUNTERS;
}

static void report_space(Model *model, Process *process, const char *name, const SpaceReading *space,
                         double consumption_bytes)
{
    const Pool *pool = pool_find(process, name);
    PoolReport report = { space->used_bytes, consumption_bytes, space->committed_bytes, space->limit_bytes };

    if (!isnan(space->used_bytes) && (!pool || pool->from_jvm) &&
        pool_report(model, process, name, &report) == 0)
        pool_find(process, name)->from_jvm = true;
}

void jvm_report(Model *model, Jvm *jvm, JvmStatus source, const JvmReading *reading, double collected_bytes)
{
    /* The two sources do not count collections alike. */
    if (source != jvm->status) {
        jvm->proof = (Proof){ 0 };
        jvm->fill = (Fill){ 0 };
    }
    jvm->status = source;
    jvm->reading = *reading;
    if (!reading->peaks_only)
        proof_sample(&jvm->proof, collected_bytes, reading->full_collections,
                     reading->concurrent_collections);
    jvm->latest = (FillInput){ model->time, collected_bytes, proof_bytes(&jvm->proof),
                               reading->heap.limit_bytes - reading->unusable_bytes };
    fill_sample(&jvm->fill, &jvm->latest);

    /* The limit is on what is committed, which with many class loaders is twice what is used. */
    report_space(model, jvm->process, JVM_METASPACE_POOL, &reading->metaspace,
                 reading->metaspace.committed_bytes);
    report_space(model, jvm->process, JVM_HEAP_POOL, &reading->heap, collected_bytes);
}

void jvm_fail(Model *model, Jvm *jvm, JvmStatus cause)
{
    for (Pool *pool = jvm->process->pools, *next; pool; pool = next) {
        next = pool->next;
        if (pool->from_jvm)
            pool_free(model, pool);
    }
    jvm->status = cause;
}

const char *jvm_status_name(const Jvm *jvm)
{
    return jvm ? statuses[jvm->status].name : NULL;
}

const char *jvm_problem(const Jvm *jvm)
{
    if (jvm && jvm->sampler_taken)
        return "Another agent samples this JVM's allocations, and only one can; remove it to get stacks.";
    if (jvm && has_figures(jvm) && jvm->reading.peaks_only)
        return "This ZGC's counters show the heap only before it is collected, so it cannot "
               "alert; " AGENT_CURE;
    return jvm ? statuses[jvm->status].problem : NULL;
}

static Jvm *owner_of(const Pool *pool, const char *name)
{
    return pool->from_jvm && streq(pool->name, name) ? pool->process->jvm : NULL;
}

Jvm *jvm_of_heap(const Pool *pool)
{
    return owner_of(pool, JVM_HEAP_POOL);
}

void jvm_revise_outlook(const Jvm *jvm, const Subject *heap, Outlook *outlook)
{
    double proven_bytes = proof_bytes(&jvm->proof);
    Alert proven =
        isnan(proven_bytes) ? ALERT_NONE : forecast_alert_at(&heap->estimator.forecast, proven_bytes);

    /* Once raised, it falls when the forecast's own does. */
    outlook->alert = MIN(MAX((Alert)heap->alert, proven), outlook->alert);
    if (!heap->warming_up)
        fill_revise(&jvm->fill, &jvm->latest, outlook);
}

double jvm_oom_errors(const Pool *pool, JvmOomKind kind)
{
    const Jvm *jvm = owner_of(pool, kind == JVM_OOM_METASPACE ? JVM_METASPACE_POOL : JVM_HEAP_POOL);

    return jvm && jvm->status == JVM_FROM_AGENT ? jvm->oom_errors[kind] : NAN;
}

void jvm_pool_figures(const Pool *pool, Figures *figures)
{
    const Jvm *jvm = jvm_of_heap(pool);
    double *errors = &figures->values[FIELD_OOM_ERRORS];

    for (JvmOomKind kind = 0; kind < JVM_OOM_KINDS; kind++)
        if (!isnan(jvm_oom_errors(pool, kind)))
            *errors = fmax(*errors, 0) + jvm_oom_errors(pool, kind);
    if (!jvm)
        return;
    figures->values[FIELD_PROVEN] = proof_bytes(&jvm->proof);
    figures->values[FIELD_COLLECTIONS] = jvm->reading.collections;
    figures->values[FIELD_FULL_COLLECTIONS] = jvm->reading.full_collections;
}

double jvm_beyond_heap(const Jvm *jvm)
{
    const SpaceReading *heap = &jvm->reading.heap;
    double bytes = process_consumption(jvm->process);

    if (!has_figures(jvm))
        return NAN;
    if (jvm->reading.heap_is_shared)
        return bytes;
    /* A heap that is larger than its process has mostly never been touched. */
    bytes -= heap->committed_bytes < bytes ? heap->committed_bytes : heap->used_bytes;
    return bytes < 0 ? 0 : bytes;
}
