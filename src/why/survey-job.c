#include "why/survey-job.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "collect/users.h"
#include "helper/client.h"

enum {
    MAX_TARGETS = 32
};

typedef struct Target {
    uint64_t serial;
    ProcIdentity identity;
    double score;
} Target;

typedef struct SurveyJob {
    Job job;
    Model *model; /* these two are for finish() alone */
    SurveyBudget *budget;
    uint64_t serial;
    int procfs_fd;
    bool of_process;
    Target targets[MAX_TARGETS]; /* likeliest first */
    size_t count;

    int error;
    double time;
    double cpu_seconds;
    Pages pages;
    Holdings holdings;
} SurveyJob;

static int call(SurveyJob *job, const HelperOperation *operation, const Target *target, void *result)
{
    HelperCall request = { job->procfs_fd, target->identity, .result = result };
    int r = helper_call(operation, &request);

    job->cpu_seconds += request.cpu_seconds;
    return r;
}

static double file_bytes(const Descriptors *descriptors)
{
    return descriptors->nameless_bytes + descriptors->tmpfs_bytes;
}

/* Children inherit descriptors, so their files are not added up. */
static void read_descriptors(SurveyJob *job, const Target *target)
{
    Holdings *holdings = &job->holdings;
    Holder holder = { .serial = target->serial };

    if (call(job, &descriptors_operation, target, &holder.descriptors) < 0)
        return;
    holdings->nameless_bytes = fmax(holdings->nameless_bytes, holder.descriptors.nameless_bytes);
    if (file_bytes(&holder.descriptors) > file_bytes(&holdings->of_files.descriptors))
        holdings->of_files = holder;
    if (holder.descriptors.count > holdings->of_descriptors.descriptors.count)
        holdings->of_descriptors = holder;
}

static void read_mounts(SurveyJob *job)
{
    Holdings *holdings = &job->holdings;
    TmpfsMounts mounts;

    for (size_t i = 0; i < job->count && holdings->mounts_pid == 0; i++)
        if (call(job, &tmpfs_operation, &job->targets[i], &mounts) == 0) {
            holdings->mounts = mounts;
            holdings->mounts_pid = job->targets[i].identity.pid;
        }
    uid_t owner = (uid_t)holdings->mounts.items[0].largest_owner;
    snprintf(holdings->owner, sizeof holdings->owner, "%u", owner);
    user_look_up(owner, holdings->owner);
}

static void run(Job *base)
{
    SurveyJob *job = (SurveyJob *)base;

    if (job->of_process)
        job->error = call(job, &pages_operation, &job->targets[0], &job->pages);
    job->time = clock_since_boot();
    for (size_t i = 0; job->error == 0 && i < job->count; i++)
        read_descriptors(job, &job->targets[i]);
    if (!job->of_process || job->holdings.of_files.descriptors.tmpfs_bytes > 0)
        read_mounts(job);
}

static void finish(Job *base)
{
    SurveyJob *job = (SurveyJob *)base;
    Survey *survey = hashmap_get(&job->model->survey_by_serial, job->serial);
    const Process *process = job->of_process ? hashmap_get(&job->model->by_serial, job->serial) : NULL;

    job->budget->credit_seconds -= job->cpu_seconds;
    job->budget->running--;
    if (!survey)
        return;
    survey->running = false;
    survey->error = error_is_shortage(job->error) ? -EAGAIN : job->error;
    if (job->error < 0)
        return;
    survey->holdings = job->holdings;
    if (process)
        survey_add(survey, process, job->time, &job->pages, &job->holdings.of_files.descriptors);
    else if (survey->first_time == 0)
        survey->first_time = job->time;
}

static void add_target(SurveyJob *job, const Process *process, double score)
{
    size_t place = job->count;

    if (place == MAX_TARGETS && score <= job->targets[--place].score)
        return;
    job->count = place + 1;
    for (; place > 0 && job->targets[place - 1].score < score; place--)
        job->targets[place] = job->targets[place - 1];
    job->targets[place] = (Target){ process->subject.serial, process_identity(process), score };
}

/* What a process holds by its descriptors shows only in its cgroup's figures. Of equals, the newest. */
static double likelihood(const Process *process)
{
    const Cgroup *cgroup = cgroup_charged(process->cgroup);
    const Breakdown *charge = cgroup ? &cgroup->breakdowns.latest : &(Breakdown){ 0 };

    return charge->shmem_bytes + charge->kernel_bytes + charge->socket_bytes +
           fmax(process->status.shmem_bytes, 0) + process->start_time;
}

/* Files outlive their writers, so a cgroup may be full with nobody in it. Then the host's mounts will do. */
static void choose_targets(SurveyJob *job, const Model *model, const Subject *scope)
{
    const Process *process, *first = process_find(model, 1);

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (scope->kind == SUBJECT_HOST || cgroup_is_within(process->cgroup, (const Cgroup *)scope))
            add_target(job, process, likelihood(process));
    if (job->count == 0 && first)
        add_target(job, first, 0);
}

void survey_job_submit(Model *model, Worker *worker, int procfs_fd, SurveyBudget *budget,
                       const Subject *subject, Survey *survey, double now)
{
    SurveyJob *job = malloc(sizeof *job);

    if (!job)
        return;
    *job =
        (SurveyJob){ { run, .finish = finish }, model,     budget,
                     subject->serial,           procfs_fd, .of_process = subject->kind == SUBJECT_PROCESS };
    if (job->of_process)
        add_target(job, (const Process *)subject, 0);
    else
        choose_targets(job, model, subject);
    survey->running = true;
    survey->attempt_time = now;
    budget->running++;
    worker_submit(worker, &job->job);
}
