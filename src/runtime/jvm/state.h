/* What is known of a process that is a JVM, from its agent or from its counters, and the pools that
 * follow from that. */
#pragma once

#include "model/pool.h"
#include "procfs/jvm.h"
#include "stats/fill.h"
#include "stats/proof.h"
#include "stats/retention.h"
#include "stats/trough.h"
#include "wire/jvm.h"

#define JVM_DIRECT_POOL "jvm-direct"
#define JVM_HEAP_POOL "jvm-heap"
#define JVM_METASPACE_POOL "jvm-metaspace"

/* The collector gives up before the last byte. */
#define JVM_FULL_SHARE 0.9

typedef enum JvmStatus {
    JVM_PENDING,
    JVM_FROM_AGENT,
    JVM_FROM_COUNTERS,
    JVM_DENIED,
    JVM_MISSING,
    JVM_STALE,
    JVM_MALFORMED,
} JvmStatus;

typedef struct Jvm {
    RuntimeState state;
    JvmStatus status;
    JvmReading reading;
    double oom_errors[JVM_OOM_KINDS]; /* from the agent alone, as is the next */
    bool sampler_taken;
    double noted_errors[JVM_OOM_KINDS]; /* as many as have been published */
    bool errors_noted;
    double error_time; /* when one was last published, or 0 */
    uint32_t notes;    /* JVM_NOTE flags */
    double full_time;  /* when the heap was last seen full after a full collection, or 0 */
    Approach heap_approach;
    Approach metaspace_approach;
    Proof proof;
    Fill fill;
    FillInput latest;
    Retention direct;

    /* For reading the counters. */
    bool running;
    unsigned failures; /* in a row */
    uint64_t due_poll;
    CounterFile file;
    Trough trough;
} Jvm;

/* NULL for a process that is none. */
Jvm *jvm_of(const Process *process);

/* Returns the process's own, or a new one, or NULL. */
Jvm *jvm_get(Model *model, Process *process);
void jvm_forget(Model *model, Process *process);

/* `collected_bytes` is the heap's use after the latest collection. */
void jvm_report(Model *model, Jvm *jvm, JvmStatus source, const JvmReading *reading, double collected_bytes);

/* Withdraws the pools. */
void jvm_fail(Model *model, Jvm *jvm, JvmStatus cause);

/* Those that have no agent, and whose counters cannot be read. */
unsigned jvm_count_unreadable(const Model *model);

/* As in Runtime. */
const char *jvm_status_name(const Process *process);
const char *jvm_problem(const Process *process);
double jvm_beyond_heap(const Process *process);
