#include "collect/refresh.h"

#include <math.h>

#include "collect/schedule.h"
#include "collect/sleep.h"

static double next_time(const Model *model, pid_t pid, const Process *process, double start_time)
{
    /* What has no memory to report gets the slowest rotation. */
    size_t population = process ? model->subjects[SUBJECT_PROCESS].count : SIZE_MAX;

    return model->time +
           schedule_refresh_delay(model->settings, population, model->time - start_time, (unsigned)pid);
}

void refresh_schedule(const CollectContext *context, Refresh *refresh, pid_t pid, const Process *process,
                      double start_time)
{
    refresh->time = next_time(context->model, pid, process, start_time);
    refresh->rotation_time = next_time(context->model, pid, process, -INFINITY);
}

static bool has_settled(const Process *process)
{
    return process && !process->cgroup_unknown && !(process->cgroup && process->cgroup->gone);
}

/* The young are refreshed often because they set their own name, user and limits, which takes running. */
bool refresh_is_needed(const CollectContext *context, Refresh *refresh, pid_t pid, const Process *process)
{
    uint64_t before = refresh->cpu_time;

    refresh->cpu_time = sleep_cpu_time(context, pid);
    if (!has_settled(process) || before == 0 || before != refresh->cpu_time ||
        context->model->time >= refresh->rotation_time) {
        refresh->rotation_time = 0;
        return true;
    }
    refresh->time =
        fmin(next_time(context->model, pid, process, process->start_time), refresh->rotation_time);
    return false;
}
