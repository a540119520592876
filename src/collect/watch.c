#include "collect/watch.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "collect/cgroups.h"
#include "collect/follow.h"
#include "collect/grouping.h"
#include "collect/membership.h"
#include "collect/schedule.h"
#include "collect/users.h"
#include "model/lifecycle.h"
#include "model/sharing.h"
#include "runtime/runtimes.h"

typedef struct StatmText {
    ssize_t length; /* or a negative errno */
    char text[160];
} StatmText;

Watch *watch_new(pid_t pid)
{
    Watch *watch = malloc(sizeof *watch);

    if (watch)
        *watch = (Watch){ .pid = pid, .statm_fd = -1, .stride = 1 };
    return watch;
}

static void release_descriptor(CollectContext *context, Watch *watch)
{
    if (watch->statm_fd >= 0)
        context->model->health.held_descriptors--;
    closep(&watch->statm_fd);
}

static void forget_process(CollectContext *context, Watch *watch)
{
    release_descriptor(context, watch);
    if (watch->process) {
        cgroups_wake(watch->process->cgroup);
        process_free(context->model, watch->process);
    }
    watch->process = NULL;
}

void watch_free(CollectContext *context, Watch *watch)
{
    forget_process(context, watch);
    free(watch);
}

/* Idle processes leave an eighth of the descriptors free, and give way when active ones take those. */
static bool may_hold(const CollectContext *context, const Watch *watch)
{
    unsigned others = context->model->health.held_descriptors - (watch->statm_fd >= 0);

    return others < (watch->stride == 1 ? context->max_held : context->max_held / 8 * 7);
}

static void read_statm(CollectContext *context, Watch *watch, StatmText *ret)
{
    bool hold = may_hold(context, watch);

    if (watch->statm_fd < 0) {
        char path[48];
        if (watch->process && watch->process->thread)
            snprintf(path, sizeof path, "%d/task/%d/statm", watch->pid, watch->process->thread);
        else
            snprintf(path, sizeof path, "%d/statm", watch->pid);
        watch->statm_fd = openat(context->procfs_fd, path, O_RDONLY | O_CLOEXEC);
        if (watch->statm_fd < 0) {
            ret->length = -errno;
            return;
        }
        context->model->health.held_descriptors++;
    }
    ret->length = file_read_once(watch->statm_fd, ret->text, sizeof ret->text);
    if (ret->length < 0 || !hold)
        release_descriptor(context, watch);
    if (!hold)
        context->model->health.bound_hits[BOUND_DESCRIPTORS]++;
}

static uint64_t statm_hash(const StatmText *statm)
{
    return statm->length < 0 ? 0 : hash_bytes(statm->text, (size_t)statm->length);
}

/* Without status, statm still gives some of the figures. */
static void status_from_statm(const StatmText *text, ProcStatus *ret)
{
    double page_bytes = (double)sysconf(_SC_PAGESIZE);
    ProcStatm statm;

    proc_status_parse("", ret);
    if (text->length < 0 || proc_statm_parse(text->text, &statm) < 0)
        return;
    ret->virtual_bytes = (double)statm.virtual_pages * page_bytes;
    ret->resident_bytes = (double)statm.resident_pages * page_bytes;
    ret->anon_bytes = (double)(statm.resident_pages - statm.shared_pages) * page_bytes;
}

/* Reads the status of a thread that has the address space. Returns -ESRCH if none has. */
static int read_status(int directory_fd, const ProcStat *stat, ProcStatus *ret, pid_t *ret_thread)
{
    int r = proc_status_read(directory_fd, ret);

    *ret_thread = 0;
    if (r < 0 || !isnan(ret->virtual_bytes))
        return r;
    pid_t thread = stat->threads > 1 ? proc_find_live_thread(directory_fd) : 0;
    if (thread <= 0)
        return thread < 0 ? thread : -ESRCH;

    CLEANUP(closep) int thread_fd = proc_open_thread(directory_fd, thread);
    pid_t namespace_pid = ret->namespace_pid;
    r = thread_fd < 0 ? thread_fd : proc_status_read(thread_fd, ret);
    ret->namespace_pid = namespace_pid;
    *ret_thread = thread;
    /* One thread's exit says nothing of the others. */
    return procfs_gone(r) || (r == 0 && isnan(ret->virtual_bytes)) ? -EAGAIN : r;
}

static void identify(CollectContext *context, Process *process, int directory_fd, bool changed)
{
    /* A main thread that has exited is moved out of its v1 cgroups. */
    CLEANUP(closep) int thread_fd = process->thread ? proc_open_thread(directory_fd, process->thread) : -1;

    changed |= membership_refresh(context, process, thread_fd >= 0 ? thread_fd : directory_fd);
    users_request(context->model, context->worker, process->status.uid);
    grouping_review(context, process, changed);
}

/* Brings the process up to date from status and stat. Returns 1 if it, its name or its user is new, or 0, or
 * a negative errno; -ESRCH means that there is no memory to report. */
static int read_process(CollectContext *context, Watch *watch, int directory_fd, const ProcStat *stat,
                        StatmText *statm)
{
    Model *model = context->model;
    ProcStatus status;
    pid_t thread;

    if (stat->kernel_thread || (!watch->process && !follow_includes(context, watch->pid, stat->parent)))
        return -ESRCH;
    int r = read_status(directory_fd, stat, &status, &thread);
    if (r == -EAGAIN)
        return r;
    if (r < 0) {
        health_count_failure(&model->health, SOURCE_STATUS, r);
        if (procfs_gone(r))
            return -ESRCH;
        if (!procfs_denied(r) && r != -EBADMSG)
            return r;
        status_from_statm(statm, &status);
    }

    bool is_new = !watch->process;
    if (is_new && !(watch->process = process_new(model, watch->pid, stat))) {
        model->health.bound_hits[BOUND_MEMORY]++;
        return -ENOMEM;
    }

    Process *process = watch->process;
    if (thread != process->thread) {
        release_descriptor(context, watch);
        process->thread = thread;
        statm->length = -ESTALE;
    }
    bool new_user = status.uid != process->status.uid;
    bool renamed = process_update(process, stat);

    /* Only exec lowers the high-water mark along with a new name. The old figures were another program's, and
     * after a fork its parent's. */
    if (renamed && status.peak_resident_bytes < process->status.peak_resident_bytes)
        subject_restart(&process->subject);
    process->status = status;
    watch->status_poll = (uint32_t)model->health.polls;
    watch->swaps = context->disturbances.swaps;
    watch->is_rough = false;
    watch->threads = (uint16_t)MIN(stat->threads, UINT16_MAX);
    runtimes_consider(&context->runtimes, process, stat->threads);
    return renamed || is_new || new_user;
}

/* Returns as read_process(), and -ENOENT once the PID is gone. */
static int examine(CollectContext *context, Watch *watch, StatmText *statm, bool refresh)
{
    ProcStat stat = { 0 };
    CLEANUP(closep) int directory_fd = proc_open_pid(context->procfs_fd, watch->pid);

    int r = directory_fd < 0 ? directory_fd : proc_stat_read(directory_fd, &stat);
    if (r < 0) {
        health_count_failure(&context->model->health, SOURCE_STAT, r);
        if (procfs_denied(r) || r == -EBADMSG) {
            forget_process(context, watch);
            refresh_schedule(context, &watch->refresh, watch->pid, NULL, -INFINITY);
        }
        return procfs_gone(r) ? -ENOENT : r;
    }

    if (watch->process && watch->process->start_ticks != stat.start_ticks)
        forget_process(context, watch);
    if (!watch->process && !stat.kernel_thread) {
        watch->stride = 1;
        read_statm(context, watch, statm);
    }

    r = read_process(context, watch, directory_fd, &stat, statm);
    if (r == -ESRCH)
        forget_process(context, watch);
    else if (r < 0)
        return r;
    if (r == 0 && !refresh)
        return 0;
    if (watch->process)
        identify(context, watch->process, directory_fd, r > 0);
    refresh_schedule(context, &watch->refresh, watch->pid, watch->process, proc_start_time(&stat));
    return r;
}

static bool files_have_changed(const Process *process)
{
    return process->sharing && process->sharing->changed;
}

static bool is_due(const CollectContext *context, const Watch *watch)
{
    const Model *model = context->model;

    if (!watch->process)
        return false;
    if (schedule_is_due(model->health.polls, (unsigned)watch->pid, watch->stride) ||
        context->host_surge_time == model->time)
        return true;
    const Cgroup *cgroup = context->surge_time == model->time ? cgroup_charged(watch->process->cgroup) : NULL;
    return cgroup && cgroup->surge_time == model->time;
}

/* Most changes are of anonymous memory alone, and statm tells those exactly. Returns whether this is one. */
static bool take_from_statm(Watch *watch, const StatmText *statm)
{
    ProcStatus *status = &watch->process->status, seen;

    status_from_statm(statm, &seen);
    /* An rlimit and shared memory are judged by more of the figures. */
    if (watch->process->mapped || watch->process->sharing || status->swap_bytes != 0 ||
        !(seen.virtual_bytes > 0) ||
        seen.resident_bytes - seen.anon_bytes != status->file_bytes + status->shmem_bytes)
        return false;
    status->data_bytes += seen.virtual_bytes - status->virtual_bytes; /* only their difference is used */
    status->virtual_bytes = seen.virtual_bytes;
    status->resident_bytes = seen.resident_bytes;
    status->anon_bytes = seen.anon_bytes;
    status->peak_resident_bytes = fmax(status->peak_resident_bytes, seen.resident_bytes);
    return watch->is_rough = true;
}

static bool status_is_old(const CollectContext *context, const Watch *watch)
{
    return watch->swaps != context->disturbances.swaps ||
           (uint32_t)context->model->health.polls - watch->status_poll >= context->max_stride;
}

/* Returns whether it has changed, or a negative errno. */
static int read_figures(CollectContext *context, Watch *watch, bool refresh)
{
    StatmText statm = { .length = -ESTALE };
    /* Only then is it sure to be the same process. */
    bool was_held = watch->statm_fd >= 0;
    bool is_old = status_is_old(context, watch);

    /* statm comes first: a change that falls between it and status is then seen again next time. */
    if (watch->process) {
        read_statm(context, watch, &statm);
        if (statm.length < 0)
            health_count_failure(&context->model->health, SOURCE_STATM, (int)statm.length);
    }
    bool changed = statm.length < 0 || statm_hash(&statm) != watch->statm_hash;
    if (!changed && !refresh && !(watch->is_rough && is_old))
        return false;

    bool is_taken = !refresh && !is_old && was_held && take_from_statm(watch, &statm);
    int r = is_taken ? 0 : examine(context, watch, &statm, refresh);
    if (r < 0)
        return r;
    watch->statm_hash = statm_hash(&statm);
    return changed || r > 0;
}

static bool needs_refresh(CollectContext *context, Watch *watch)
{
    if (context->model->time < watch->refresh.time)
        return false;
    if (refresh_is_needed(context, &watch->refresh, watch->pid, watch->process))
        return true;
    /* It may only have been too young for that. */
    runtimes_consider(&context->runtimes, watch->process, watch->threads);
    return false;
}

int watch_poll(CollectContext *context, Watch *watch)
{
    Model *model = context->model;
    bool refresh = needs_refresh(context, watch);

    if (!refresh && !is_due(context, watch))
        return 0;

    int r = !refresh && !watch->is_rough && sleep_lasts(context, watch->process, &watch->sleep)
                ? 0
                : read_figures(context, watch, refresh);
    bool changed = r > 0;
    if (r != 0)
        sleep_forget(&watch->sleep);
    if (r < 0)
        return r;
    if (files_have_changed(watch->process)) {
        watch->process->sharing->changed = false;
        changed = true;
    }
    if (changed)
        cgroups_wake(watch->process->cgroup);
    sharing_update(model, watch->process);
    process_sample(model, watch->process);

    double urgent_seconds = urgent_consider(&context->urgent, model, &watch->process->subject);
    watch->stride =
        schedule_next_stride(watch->stride, context->max_stride, changed || isfinite(urgent_seconds));
    watch->process->poll_interval_seconds =
        fmin(watch->stride * model->settings->interval_seconds, urgent_seconds);
    return 0;
}
