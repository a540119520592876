/* What is known of a process that is a JVM, from its agent or from its counters, and the two pools that
 * follow from that. */
#pragma once

#include "model/pool.h"
#include "procfs/jvm.h"
#include "stats/fill.h"
#include "stats/proof.h"
#include "stats/trough.h"
#include "wire/jvm.h"

#define JVM_AGENT_PATH LIBDIR "/libmemmon-jvm.so"

#define JVM_HEAP_POOL "jvm-heap"
#define JVM_METASPACE_POOL "jvm-metaspace"

typedef enum JvmStatus {
    JVM_PENDING,
    JVM_FROM_AGENT,
    JVM_FROM_COUNTERS,
    JVM_DENIED,
    JVM_MISSING,
    JVM_STALE,
    JVM_MALFORMED,
} JvmStatus;

struct Jvm {
    Process *process;
    JvmStatus status;
    JvmReading reading;
    double oom_errors[JVM_OOM_KINDS]; /* from the agent alone, as is the next */
    bool sampler_taken;
    double noted_errors[JVM_OOM_KINDS]; /* as many as have had their incident */
    bool errors_noted;
    Proof proof;
    Fill fill;
    FillInput latest;

    /* For reading the counters. */
    bool running;
    unsigned failures; /* in a row */
    uint64_t due_poll;
    CounterFile file;
    Trough trough;
};

extern const char *const jvm_oom_kind_names[JVM_OOM_KINDS];

/* Returns the process's own, or a new one, or NULL when out of memory. */
Jvm *jvm_get(Model *model, Process *process);
void jvm_free(Model *model, Jvm *jvm);

/* `collected_bytes` is the heap's use after the latest collection. */
void jvm_report(Model *model, Jvm *jvm, JvmStatus source, const JvmReading *reading, double collected_bytes);

/* Withdraws the pools. */
void jvm_fail(Model *model, Jvm *jvm, JvmStatus cause);

/* Both take NULL, for a process that is no JVM, and may return it. */
const char *jvm_status_name(const Jvm *jvm);
const char *jvm_problem(const Jvm *jvm);

/* The JVM whose heap this pool is, or NULL. */
Jvm *jvm_of_heap(const Pool *pool);

/* Old garbage looks like a leak, so the heap's alert goes as far as collections bear out, and no further. */
void jvm_revise_outlook(const Jvm *jvm, const Subject *heap, Outlook *outlook);

/* NAN unless this pool counts that kind. */
double jvm_oom_errors(const Pool *pool, JvmOomKind kind);

void jvm_pool_figures(const Pool *pool, Figures *figures);

/* NAN while there are no figures. */
double jvm_beyond_heap(const Jvm *jvm);
