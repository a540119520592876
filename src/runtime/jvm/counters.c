#include "runtime/jvm/counters.h"

#include "base/error.h"
#include "base/log.h"
#include "helper/client.h"
#include "helper/operations/jvm-counters.h"
#include "runtime/jvm/state.h"

enum {
    /* A JVM has more threads than the first figure, and after the one that we look for it starts more than
     * the second. */
    MIN_THREADS = 8,
    THREADS_BETWEEN_SEARCHES = 5,

    /* A JVM that is starting has no file, or half of one. One reading may also be torn. */
    FAILURES_FORGIVEN = 2,
    POLLS_BETWEEN_RETRIES = 5,
};

typedef struct JvmJob {
    Job job;
    RuntimeContext *context; /* for finish() alone */
    uint64_t serial;
    int procfs_fd;
    ProcIdentity identity;

    int result;
    CounterFile file;
    JvmCounters read;
} JvmJob;

static bool submit(RuntimeContext *context, const Process *process, Job job)
{
    JvmJob *task = worker_has_room(context->worker) ? malloc(sizeof *task) : NULL;

    if (!task)
        return false;
    *task = (JvmJob){ job, context, process->subject.serial, context->procfs_fd,
                      .identity = process_identity(process) };
    if (jvm_of(process))
        task->file = jvm_of(process)->file;
    worker_submit(context->worker, &task->job);
    return true;
}

static void run_search(Job *job)
{
    JvmJob *task = (JvmJob *)job;

    task->identity.thread = 0;
    CLEANUP(closep) int fd = proc_open(task->procfs_fd, &task->identity);
    task->result = fd >= 0 && proc_is_jvm(fd);
}

static void finish_search(Job *job)
{
    JvmJob *task = (JvmJob *)job;
    Process *process = hashmap_get(&task->context->model->by_serial, task->serial);

    if (process && task->result)
        jvm_get(task->context->model, process);
}

void jvms_consider(RuntimeContext *context, Process *process, uint64_t threads)
{
    /* It has been replaced by another program. */
    if (threads == 1 && !(process->agents & 1U << AGENT_JVM)) {
        jvm_forget(context->model, process);
        process->threads_searched = 0;
    }
    int count = (int)MIN(threads, JVM_MAX_THREADS_SEARCHED);
    if (process->runtime || count < MAX(MIN_THREADS, process->threads_searched + THREADS_BETWEEN_SEARCHES))
        return;
    if (streq(process->comm, "java"))
        jvm_get(context->model, process);
    else if (submit(context, process, (Job){ .run = run_search, .finish = finish_search }))
        process->threads_searched = (uint16_t)count;
}

static void run_read(Job *job)
{
    JvmJob *task = (JvmJob *)job;
    HelperCall call = { task->procfs_fd, task->identity, &task->file, .result = &task->read };

    task->result = helper_call(&jvm_counters_operation, &call);
}

static void note_failure(RuntimeContext *context, Jvm *jvm, int error)
{
    Model *model = context->model;
    JvmStatus cause = procfs_denied(error) ? JVM_DENIED
                      : error == -ENOENT   ? JVM_MISSING
                      : error == -ESTALE   ? JVM_STALE
                                           : JVM_MALFORMED;

    /* These say nothing about the file. */
    if (error == -ESRCH || error == -EAGAIN || error_is_shortage(error) ||
        ++jvm->failures <= FAILURES_FORGIVEN)
        return;
    health_count_failure(&model->health, SOURCE_HSPERFDATA, error);
    jvm_fail(model, jvm, cause);
    jvm->due_poll = model->health.polls + POLLS_BETWEEN_RETRIES;
    if (!(context->logged[AGENT_JVM] & 1U << cause))
        log_warning("no heap figures for %s (PID %d) and perhaps others: %s", jvm->state.process->comm,
                    jvm->state.process->pid, jvm_problem(jvm->state.process));
    context->logged[AGENT_JVM] |= 1U << cause;
}

static void finish_read(Job *job)
{
    JvmJob *task = (JvmJob *)job;
    Model *model = task->context->model;
    const Process *process = hashmap_get(&model->by_serial, task->serial);
    Jvm *jvm = process ? jvm_of(process) : NULL;
    const JvmReading *reading = &task->read.counters.reading;

    if (!jvm)
        return;
    jvm->running = false;
    if (jvm->status == JVM_FROM_AGENT)
        return;
    if (task->result < 0) {
        note_failure(task->context, jvm, task->result);
        return;
    }
    jvm->failures = 0;
    jvm->file = task->read.file;
    TroughInput input = { model->time, reading->collections, reading->heap.used_bytes,
                          task->read.counters.tenured_bytes };
    jvm_report(model, jvm, JVM_FROM_COUNTERS, reading, trough_sample(&jvm->trough, &input));
}

static void start_read(RuntimeContext *context, Jvm *jvm)
{
    const Process *process = jvm->state.process;

    jvm->file.start_unix_time = context->model->boot_unix_time + process->start_time;
    jvm->running = submit(context, process, (Job){ .run = run_read, .finish = finish_read });
}

void jvms_poll(RuntimeContext *context)
{
    RuntimeState *state;
    Jvm *jvm;

    HASHMAP_FOREACH (state, &context->model->runtime_by_serial)
        if ((jvm = jvm_of(state->process)) && !jvm->running && jvm->status != JVM_FROM_AGENT &&
            context->model->health.polls >= jvm->due_poll)
            start_read(context, jvm);
    worker_collect(context->worker);
}
