#include "runtime/recognise.h"

#include "base/text.h"
#include "base/units.h"
#include "helper/client.h"
#include "helper/operations/runtime.h"
#include "procfs/program.h"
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
    ProgramFile file;
} Recognition;

static void run(Job *job)
{
    Recognition *task = (Recognition *)job;

    task->result = helper_call(&runtime_operation, &task->call);
}

/* An interpreter's file says nothing about the program that it runs. A host's own root may be an overlay too.
 */
static void take_version(const Model *model, Process *process, ProgramFile *file)
{
    bool is_interpreted = program_is_in_arguments(process->comm);
    bool is_contained = process->placement && process->placement->workload.container_id[0];
    char version[VERSION_SIZE];

    file->version[VERSION_SIZE - 1] = file->image[VERSION_SIZE - 1] = '\0';
    text_make_valid(version, sizeof version,
                    file->version[0] && !is_interpreted ? file->version
                    : is_contained                      ? file->image
                                                        : "");
    free(process->version);
    process->version = version[0] ? strdup(version) : NULL;

    /* A server's master is often too small to be asked about. */
    Process *parent = process->forked ? process_find(model, process->parent) : NULL;
    if (parent && !parent->version && version[0] && streq(parent->comm, process->comm))
        parent->version = strdup(version);
}

static void finish(Job *job)
{
    Recognition *task = (Recognition *)job;
    Process *process = hashmap_get(&task->model->by_serial, task->serial);

    if (process && (task->result == -EAGAIN || error_is_shortage(task->result)))
        process->program_was_read = false;
    if (!process || !process->program_was_read || task->result < 0)
        return;
    take_version(task->model, process, &task->file);
    if (process->runtime || process->program_runtime != AGENT_NATIVE || task->file.runtime >= AGENT_KINDS)
        return;
    process->program_runtime = task->file.runtime;
    if (process->program_runtime != AGENT_NATIVE)
        task->found(task->model, process);
}

void recognise_consider(RuntimeContext *context, Process *process, uint64_t threads, RecognitionHook *found)
{
    if (process->program_was_read)
        return;
    if (!process->runtime)
        process->program_runtime = (uint8_t)runtime_from_file(process->comm);

    /* Then only its image is left to learn. */
    bool is_known = process->runtime || process->program_runtime != AGENT_NATIVE;
    if ((is_known && !(process->placement && process->placement->workload.container_id[0])) ||
        !worker_has_room(context->worker) ||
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
                           .call = { context->procfs_fd, process_identity(process), .result = &task->file } };
    process->program_was_read = true;
    worker_submit(context->worker, &task->job);
}
