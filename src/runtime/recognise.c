#include "runtime/recognise.h"

#include "base/units.h"
#include "helper/client.h"
#include "helper/operations/runtime.h"
#include "runtime/info.h"

/* Go and Node.js start this many at once. Of the other processes, most are too small or too brief to ask
 * about. */
enum {
    MIN_THREADS = 3
};

#define MIN_BYTES (8 * MIB)
#define MIN_AGE_SECONDS 2

typedef struct Recognition {
    Job job;
    Model *model; /* for finish() alone */
    RecognitionHook *found;
    uint64_t serial;
    HelperCall call;
    int result;
    uint8_t kind;
} Recognition;

static void run(Job *job)
{
    Recognition *task = (Recognition *)job;

    task->result = helper_call(&runtime_operation, &task->call);
}

static void finish(Job *job)
{
    const Recognition *task = (Recognition *)job;
    Process *process = hashmap_get(&task->model->by_serial, task->serial);

    if (process && (task->result == -EAGAIN || error_is_shortage(task->result)))
        process->program_was_read = false;
    else if (process && process->program_was_read && task->result == 0 && task->kind < AGENT_KINDS)
        process->program_runtime = task->kind;
    if (process && process->program_runtime != AGENT_NATIVE)
        task->found(task->model, process);
}

void recognise_consider(RuntimeContext *context, Process *process, uint64_t threads, RecognitionHook *found)
{
    if (process->program_was_read || process->runtime)
        return;
    process->program_runtime = (uint8_t)runtime_from_file(process->comm);
    process->program_was_read = process->program_runtime != AGENT_NATIVE;
    if (process->program_was_read || !worker_has_room(context->worker) ||
        (threads < MIN_THREADS && !(process_private_bytes(process) >= MIN_BYTES &&
                                    context->model->time - process->start_time >= MIN_AGE_SECONDS)))
        return;

    Recognition *task = malloc(sizeof *task);
    if (!task)
        return;
    *task = (Recognition){ { .run = run, .finish = finish },
                           context->model,
                           found,
                           process->subject.serial,
                           .call = { context->procfs_fd, process_identity(process), .result = &task->kind } };
    process->program_was_read = true;
    worker_submit(context->worker, &task->job);
}
