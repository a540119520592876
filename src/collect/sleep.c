#include "collect/sleep.h"

#include <time.h>

#include "model/host.h"

enum {
    /* One that has run will likely run again. */
    SPARED_AFTER_RUN = 3,

    /* Most hosts drop cache all the time. That is seldom mapped, and is no part of a consumption. */
    POLLS_BETWEEN_DROPS = 30,

    /* See MAKE_PROCESS_CPUCLOCK in the kernel. clock_getcpuclockid() would add a system call. */
    CLOCK_KIND_BITS = 3,
    CLOCK_KIND_SCHEDULER = 2,
};

void sleep_note_host(CollectContext *context, const Vmstat *vmstat)
{
    const Model *model = context->model;
    Disturbances *seen = &context->disturbances;
    /* A figure that is unknown differs from itself. */
    bool has_swapped = model->host->memory.swap_free_bytes != seen->swap_free_bytes;
    bool has_dropped = vmstat->dropped_file_pages != seen->vmstat.dropped_file_pages &&
                       model->time >= seen->time + POLLS_BETWEEN_DROPS * model->settings->interval_seconds;

    if (has_swapped || has_dropped || vmstat->anon_moves != seen->vmstat.anon_moves)
        *seen = (Disturbances){ seen->count + 1, model->time, *vmstat, model->host->memory.swap_free_bytes,
                                seen->swaps + has_swapped };
}

/* Sandboxes such as gVisor count whole ticks, which a short run misses. */
uint64_t sleep_cpu_time(const CollectContext *context, pid_t pid)
{
    clockid_t clock = (clockid_t)(~(unsigned)pid << CLOCK_KIND_BITS | CLOCK_KIND_SCHEDULER);
    struct timespec time;

    if (!context->model->procfs_is_ours || clock_gettime(clock, &time) < 0 || time.tv_nsec % 1000000 == 0)
        return 0;
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

bool sleep_lasts(const CollectContext *context, const Process *process, Sleep *sleep)
{
    /* Others can truncate the shared memory that counts as its own. */
    if (process->sharing && process->sharing->mapped_bytes > 0)
        return false;
    if (sleep->spared > 0) {
        sleep->spared--;
        return false;
    }

    /* Both only ever rise, so their sum stays only if both do. */
    uint64_t nanoseconds = sleep_cpu_time(context, process->pid), before = sleep->mark;
    sleep->mark = nanoseconds > 0 ? nanoseconds + context->disturbances.count : 0;
    if (sleep->mark > 0 && sleep->mark == before)
        return true;
    sleep->spared = before > 0 ? SPARED_AFTER_RUN : 0;
    return false;
}
