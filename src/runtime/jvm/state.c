#include "runtime/jvm/state.h"

#include <math.h>

#include "runtime/runtimes.h"

#define AGENT_CURE "load libmemmon-jvm.so, which needs no counters."

static const struct {
    const char *name;
    const char *problem;
} statuses[] = {
    [JVM_PENDING] = { "pending", NULL },
    [JVM_FROM_AGENT] = { "agent", NULL },
    [JVM_FROM_COUNTERS] = { "counters", NULL },
    [JVM_DENIED] = { "denied", "The daemon may not read this JVM's counters; give it its helper, as "
                               "PRIVILEGES in memmond(8) says, or " AGENT_CURE },
    [JVM_MISSING] = { "missing", "This JVM has no counter file in its /tmp/hsperfdata_USER. It may run with "
                                 "-XX:+PerfDisableSharedMem or -XX:-UsePerfData, or its /tmp is read-only or "
                                 "was cleaned; mend that and restart it, or " AGENT_CURE },
    [JVM_STALE] = { "stale", "The counter file was left by an earlier process with this PID, and this JVM "
                             "keeps none; " AGENT_CURE },
    [JVM_MALFORMED] = { "malformed", "The counter file is damaged, is reached by a link, or is not a plain "
                                     "file of the JVM's user; restart the JVM, or " AGENT_CURE },
};

Jvm *jvm_of(const Process *process)
{
    return process->runtime && process->runtime->type == &jvm_runtime ? (Jvm *)process->runtime : NULL;
}

Jvm *jvm_get(Model *model, Process *process)
{
    return (Jvm *)process_recognise(model, process, &jvm_runtime);
}

void jvm_forget(Model *model, Process *process)
{
    if (!jvm_of(process))
        return;
    jvm_fail(model, jvm_of(process), JVM_PENDING);
    process_forget_runtime(model, process);
}

static bool has_figures(const Jvm *jvm)
{
    return jvm->status == JVM_FROM_AGENT || jvm->status == JVM_FROM_COUNTERS;
}

static void report_space(Model *model, Process *process, const char *name, const SpaceReading *space,
                         double consumption_bytes, double unusable_bytes)
{
    PoolReport report = { space->used_bytes,  consumption_bytes, space->committed_bytes,
                          space->limit_bytes, unusable_bytes,    .runtime = &jvm_runtime };

    if (!isnan(space->used_bytes))
        pool_report(model, process, name, &report);
}

void jvm_report(Model *model, Jvm *jvm, JvmStatus source, const JvmReading *reading, double collected_bytes)
{
    /* The two sources do not count collections alike. */
    if (source != jvm->status) {
        jvm->proof = (Proof){ 0 };
        jvm->fill = (Fill){ 0 };
    }
    if (source == jvm->status && reading->full_collections > jvm->reading.full_collections &&
        (source == JVM_FROM_AGENT ? collected_bytes : reading->heap.used_bytes) >=
            JVM_FULL_SHARE * (reading->heap.limit_bytes - reading->unusable_bytes))
        jvm->full_time = model->time;
    approach_sample(&jvm->heap_approach, model->time, reading->peaks_only ? NAN : collected_bytes);
    approach_sample(&jvm->metaspace_approach, model->time, reading->metaspace.committed_bytes);
    jvm->status = source;
    jvm->reading = *reading;
    if (!reading->peaks_only)
        proof_sample(&jvm->proof, collected_bytes, reading->full_collections,
                     reading->concurrent_collections);
    jvm->latest = (FillInput){ model->time, collected_bytes, proof_bytes(&jvm->proof),
                               reading->heap.limit_bytes - reading->unusable_bytes };
    fill_sample(&jvm->fill, &jvm->latest);

    /* The limit is on what is committed, which with many class loaders is twice what is used. */
    report_space(model, jvm->state.process, JVM_METASPACE_POOL, &reading->metaspace,
                 reading->metaspace.committed_bytes, 0);
    report_space(model, jvm->state.process, JVM_HEAP_POOL, &reading->heap, collected_bytes,
                 reading->unusable_bytes);
}

void jvm_fail(Model *model, Jvm *jvm, JvmStatus cause)
{
    pools_withdraw_all(model, jvm->state.process, &jvm_runtime);
    jvm->status = cause;
}

unsigned jvm_count_unreadable(const Model *model)
{
    const RuntimeState *state;
    const Jvm *jvm;
    unsigned count = 0;

    HASHMAP_FOREACH (state, &model->runtime_by_serial)
        count += (jvm = jvm_of(state->process)) && jvm->status >= JVM_DENIED;
    return count;
}

const char *jvm_status_name(const Process *process)
{
    const Jvm *jvm = jvm_of(process);

    return jvm ? statuses[jvm->status].name : NULL;
}

const char *jvm_problem(const Process *process)
{
    const Jvm *jvm = jvm_of(process);

    if (jvm && jvm->sampler_taken)
        return "Another agent samples this JVM's allocations, and only one can; remove it to get stacks.";
    if (jvm && has_figures(jvm) && jvm->reading.peaks_only)
        return "This ZGC's counters show the heap only before it is collected, so it cannot "
               "alert; " AGENT_CURE;
    return jvm ? statuses[jvm->status].problem : NULL;
}

double jvm_beyond_heap(const Process *process)
{
    const Jvm *jvm = jvm_of(process);
    const SpaceReading *heap = &jvm->reading.heap;
    double bytes = process_private_bytes(process);

    if (!has_figures(jvm))
        return NAN;
    if (jvm->reading.heap_is_shared)
        return bytes;
    /* A heap that is larger than its process has mostly never been touched. */
    bytes -= heap->committed_bytes < bytes ? heap->committed_bytes : heap->used_bytes;
    return bytes < 0 ? 0 : bytes;
}
