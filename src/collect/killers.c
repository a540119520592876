#include "collect/killers.h"

#include <linux/capability.h>

#include "base/error.h"
#include "base/file.h"
#include "model/host.h"
#include "model/process.h"
#include "procfs/scan.h"

#define OOMD_CGROUP "/system.slice/systemd-oomd.service"
#define EARLYOOM_CGROUP "/system.slice/earlyoom.service"

typedef struct EarlyoomJob {
    Job job;
    CollectContext *context; /* for finish() alone */
    uint64_t serial;
    int procfs_fd;
    ProcIdentity identity;
    bool may_kill;
    Buffer arguments;
    int error;
} EarlyoomJob;

static void run(Job *job)
{
    EarlyoomJob *task = (EarlyoomJob *)job;
    CLEANUP(closep) int fd = proc_open(task->procfs_fd, &task->identity);
    char status[4096];

    task->error = fd < 0 ? fd : (int)file_read_once_at(fd, "status", status, sizeof status);
    if (task->error < 0)
        return;
    task->may_kill = strtoull(scan_find_line(status, "CapEff:\t") ?: "", NULL, 16) & 1ULL << CAP_KILL;
    task->error = proc_cmdline_read(fd, &task->arguments);
}

static void finish(Job *job)
{
    EarlyoomJob *task = (EarlyoomJob *)job;
    CollectContext *context = task->context;

    if (task->serial != context->earlyoom_serial)
        return;
    if (error_is_shortage(task->error))
        context->earlyoom_serial = 0;
    else if (task->error >= 0 && task->may_kill)
        context->model->host->earlyoom =
            earlyoom_from_arguments(task->arguments.data, task->arguments.length + 1);
}

static void release(Job *job)
{
    buffer_done(&((EarlyoomJob *)job)->arguments);
}

static void read_earlyoom(CollectContext *context, const Process *process)
{
    EarlyoomJob *task = worker_has_room(context->worker) ? malloc(sizeof *task) : NULL;

    if (!task)
        return;
    context->earlyoom_serial = process->subject.serial;
    *task = (EarlyoomJob){ { run, finish, release, NULL },
                           context,
                           process->subject.serial,
                           context->procfs_fd,
                           .identity = process_identity(process) };
    worker_submit(context->worker, &task->job);
}

static const Cgroup *find_running(const Model *model, const char *path)
{
    const Cgroup *cgroup = cgroup_find(model, path);

    return cgroup && cgroup->references > 0 ? cgroup : NULL;
}

void killers_poll(CollectContext *context)
{
    Model *model = context->model;
    const Process *process;

    model->host->oomd_runs = find_running(model, OOMD_CGROUP);
    if (hashmap_get(&model->by_serial, context->earlyoom_serial))
        return;
    model->host->earlyoom.kills = false;

    const Cgroup *cgroup = find_running(model, EARLYOOM_CGROUP);
    if (!cgroup)
        return;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->cgroup == cgroup && streq(process->comm, "earlyoom")) {
            read_earlyoom(context, process);
            return;
        }
}
