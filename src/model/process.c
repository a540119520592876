#include "model/process.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "base/units.h"

/* A long history costs 4 KiB, so it goes to processes that someone may want to plot, 1 MiB in all. */
#define LARGE_PROCESS_BYTES (32 * MIB)
enum {
    CHANGES_TO_EARN_HISTORY = 8,
};

#define MIN_MAPPED_RISE_BYTES (64 * KIB)

static void read_labels(const Subject *subject, Labels *labels)
{
    const Process *process = (const Process *)subject;

    snprintf(labels->number, sizeof labels->number, "%d", process->pid);
    labels->items[0].value = labels->number;
    labels->items[1].value = process->comm;
    if (process->group)
        labels->items[2].value = process->group->name;
    workload_labels(process->placement, &labels->items[3]);
}

static void read_figures(const Model *model, const Subject *subject, Figures *figures)
{
    const Process *process = (const Process *)subject;
    const ProcStatus *status = &process->status;
    double *values = figures->values;

    values[FIELD_CONSUMPTION] = process_consumption(process);
    status_figures(status, figures);
    values[FIELD_PEAK_RESIDENT] = status->peak_resident_bytes;
    values[FIELD_MINOR_FAULTS] = (double)process->faults.minor;
    values[FIELD_MAJOR_FAULTS] = (double)process->faults.major;

    const Runtime *runtime = process->runtime ? process->runtime->type : NULL;
    double beyond_heap = runtime && runtime->beyond_heap ? runtime->beyond_heap(process) : NAN;
    if (isnan(beyond_heap))
        beyond_heap = process_consumption(process) - process->native_heap_bytes;
    values[FIELD_BEYOND_HEAP] = beyond_heap < 0 ? 0 : beyond_heap;
    if (process_pss(process)->state == PSS_READ)
        rollup_figures(&process_pss(process)->rollup, model->time - process_pss(process)->time, figures);
}

/* These limit mapped sizes, whether or not the pages have been touched. */
static void offer_process_limits(Headroom *least, const Process *process, bool for_forecast)
{
    double address_space = process->limits.address_space_bytes, data = process->limits.data_bytes;

    if (!for_forecast || (process->mapped && process->mapped->address_space_rises))
        headroom_offer(least, (Headroom){ LIMIT_ADDRESS_SPACE, NULL, address_space,
                                          address_space - process->status.virtual_bytes, 0 });
    if (!for_forecast || (process->mapped && process->mapped->data_rises))
        headroom_offer(least, (Headroom){ LIMIT_DATA, NULL, data, data - process->status.data_bytes, 0 });
}

static Headroom headroom(const Model *model, const Subject *subject, bool for_forecast)
{
    const Process *process = (const Process *)subject;
    Headroom least = HEADROOM_ENDLESS;

    if (process->cgroup_unknown)
        return HEADROOM_UNKNOWN;
    offer_process_limits(&least, process, for_forecast);
    cgroup_offer_limits(&least, model, process->cgroup, for_forecast);
    return least;
}

static void describe(const Subject *subject, char *text, size_t size)
{
    const Process *process = (const Process *)subject;

    snprintf(text, size, "process %s (PID %d)", process_program(process), process->pid);
}

static void free_runtime(RuntimeState *state)
{
    if (state && state->type->release_state)
        state->type->release_state(state);
    free(state);
}

static void release(Subject *subject)
{
    Process *process = (Process *)subject;

    free(process->program);
    free(process->version);
    free(process->pss);
    free(process->mapped);
    free(process->sharing);
    free_runtime(process->runtime);
}

const SubjectType process_type = {
    .kind = SUBJECT_PROCESS,
    .size = sizeof(Process),
    .label_names = { PROCESS_LABEL_NAMES },
    .read_labels = read_labels,
    .read_figures = read_figures,
    .headroom = headroom,
    .describe = describe,
    .release = release,
};

Process *process_new(Model *model, pid_t pid, const ProcStat *stat)
{
    Process *process = subject_new(model, &process_type);

    if (!process)
        return NULL;
    if (hashmap_put(&model->process_by_pid, (uint64_t)pid, process) < 0) {
        subject_free(model, &process->subject);
        return NULL;
    }
    process->pid = pid;
    process->native_heap_bytes = NAN;
    process->start_ticks = stat->start_ticks;
    process->start_time = proc_start_time(stat);
    process->limits = (ProcLimits){ INFINITY, INFINITY };
    proc_status_parse("", &process->status);
    process_update(process, stat);

    /* Counting what came before our start would show as a burst in rate() after each restart. */
    if (model->health.polls == 0)
        process->faults_counted = process->faults;
    return process;
}

Process *process_find(const Model *model, pid_t pid)
{
    return hashmap_get(&model->process_by_pid, (uint64_t)pid);
}

bool process_update(Process *process, const ProcStat *stat)
{
    char comm[sizeof process->comm];

    process->parent = stat->parent;
    process->forked = stat->forked;
    process->faults.minor = MAX(process->faults.minor, stat->minor_faults);
    process->faults.major = MAX(process->faults.major, stat->major_faults);

    text_make_valid(comm, sizeof comm, stat->comm);
    if (streq(comm, process->comm))
        return false;
    memcpy(process->comm, comm, sizeof comm);
    free(TAKE_POINTER(process->program));
    process->precedent = (Precedent){ 0 };
    process->subject.track.has_asked = false;
    process->program_runtime = AGENT_NATIVE;
    process->program_was_read = false;
    return true;
}

void process_set_program(Process *process, const char *program)
{
    char *copy = strdup(program);

    if (!copy)
        return;
    free(process->program);
    process->program = copy;
}

void process_place(Model *model, Process *process, Cgroup *cgroup, Placement *placement)
{
    if (process->cgroup)
        process->cgroup->references--;
    if (cgroup)
        cgroup->references++;
    process->cgroup = cgroup;
    placement_put(model, process->placement);
    process->placement = placement;
}

/* Only rises are passed on, so a group's counters cannot fall when a member leaves. */
void process_count_faults(Process *process)
{
    process->group->new_faults.minor += process->faults.minor - process->faults_counted.minor;
    process->group->new_faults.major += process->faults.major - process->faults_counted.major;
    process->faults_counted = process->faults;
}

void process_set_group(Process *process, Group *group)
{
    if (process->group) {
        process_count_faults(process);
        process->group->members--;
    }
    process->group = group;
    if (group)
        group->members++;
}

RuntimeState *process_recognise(Model *model, Process *process, const Runtime *type)
{
    if (process->runtime)
        return process->runtime->type == type ? process->runtime : NULL;

    CLEANUP(freep) RuntimeState *state = calloc(1, type->state_size);
    if (!state || hashmap_put(&model->runtime_by_serial, process->subject.serial, state) < 0)
        return NULL;
    *state = (RuntimeState){ type, .process = process };
    return process->runtime = TAKE_POINTER(state);
}

void process_forget_runtime(Model *model, Process *process)
{
    if (process->runtime)
        hashmap_remove(&model->runtime_by_serial, process->subject.serial);
    free_runtime(TAKE_POINTER(process->runtime));
}

bool process_has_exited(const Model *model, const Process *process)
{
    if (!model->procfs_is_ours)
        return false;

    CLEANUP(closep) int fd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    return fd < 0 ? errno == ESRCH : poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

const char *process_cgroup_path(const Process *process)
{
    const Placement *placement = process->cgroup ? process->cgroup->placement : process->placement;

    return placement ? placement->path : "";
}

const char *process_pss_status(const Model *model, const Process *process)
{
    static const char *const names[] = {
        [PSS_OFF] = "pending",         [PSS_PENDING] = "pending", [PSS_READ] = "ok",
        [PSS_TOO_LARGE] = "too-large", [PSS_DENIED] = "denied",
    };

    return model->settings->pss.enabled ? names[process_pss(process)->state] : NULL;
}

static void consider_long_history(Model *model, Process *process)
{
    Subject *subject = &process->subject;
    bool earned =
        process->changes >= CHANGES_TO_EARN_HISTORY || subject->estimator.last_bytes >= LARGE_PROCESS_BYTES;

    if (!earned || subject->history->capacity == HISTORY_LONG)
        return;
    /* Those in /metrics are the ones that people look up, and they have a bound of their own. */
    if (model->long_histories >= MAX_LONG_HISTORIES && !subject->exported)
        model->health.bound_hits[BOUND_LONG_HISTORIES]++;
    else if (model->long_histories < 2 * MAX_LONG_HISTORIES &&
             history_resize(&subject->history, HISTORY_LONG) == 0)
        model->long_histories++;
}

/* Returns how far the value is ahead of its average. */
static double lead_over(double *average, double value, double weight)
{
    double lead = *average > 0 ? value - *average : 0;

    *average = value - lead * (1 - weight);
    return lead;
}

/* The averages reach back over a quarter of the time observed, as an allocator may map in rare, large steps.
 */
static void follow_mapped_sizes(const Model *model, Process *process)
{
    const Estimator *estimator = &process->subject.estimator;
    if (!process->mapped && !(process->mapped = calloc(1, sizeof *process->mapped)))
        return;

    MappedTrend *mapped = process->mapped;
    double span = fmin(fmax((model->time - estimator->first_time) / 4, MINUTE_SECONDS / 2), DAY_SECONDS);
    double weight = fmin((model->time - estimator->last_time) / span, 1);
    double needed = fmax(lead_over(&mapped->consumption_bytes, process_consumption(process), weight) / 4,
                         MIN_MAPPED_RISE_BYTES);

    mapped->address_space_rises =
        lead_over(&mapped->address_space_bytes, process->status.virtual_bytes, weight) > needed;
    mapped->data_rises = lead_over(&mapped->data_bytes, process->status.data_bytes, weight) > needed;
    approach_sample(&mapped->address_space, model->time, process->status.virtual_bytes);
    approach_sample(&mapped->data, model->time, process->status.data_bytes);
}

void process_sample(Model *model, Process *process)
{
    const Estimator *estimator = &process->subject.estimator;
    double bytes = process_consumption(process);

    if (process->changes < CHANGES_TO_EARN_HISTORY && estimator_started(estimator) && !isnan(bytes) &&
        bytes != estimator->last_bytes)
        process->changes++;
    if (isfinite(process->limits.address_space_bytes) || isfinite(process->limits.data_bytes))
        follow_mapped_sizes(model, process);
    subject_sample(model, &process->subject, bytes);
    consider_long_history(model, process);
}
