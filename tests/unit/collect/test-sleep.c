#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "../model/stage.h"
#include "base/file.h"
#include "collect/refresh.h"
#include "collect/sleep.h"

/* A stopped child does not run, whatever the machine does. */
typedef struct Sleeper {
    Stage stage;
    CollectContext context;
    Vmstat vmstat;
    Process *process;
    Sleep sleep;
} Sleeper;

static void await_stop(pid_t pid)
{
    char path[32], text[256] = "running";

    ck_assert_int_eq(waitpid(pid, NULL, WUNTRACED), pid);
    /* The parent is told a moment before the child leaves the processor. Reading this file waits for that. */
    snprintf(path, sizeof path, "/proc/%d/syscall", pid);
    while (skip_prefix(text, "running") && file_read_once_at(AT_FDCWD, path, text, sizeof text) > 0)
        continue;
}

static void sleeper_start(Sleeper *sleeper)
{
    pid_t pid = fork();

    if (pid == 0)
        for (;;)
            (void)raise(SIGSTOP);
    ck_assert_int_gt(pid, 0);
    await_stop(pid);
    *sleeper = (Sleeper){ .stage = stage_new("max_interval: 1h") };
    sleeper->context.model = sleeper->stage.model;
    sleeper->context.model->procfs_is_ours = true;
    sleeper->process = stage_start(&sleeper->stage, pid, "sleeper", MIB);
}

static void sleeper_run(const Sleeper *sleeper)
{
    kill(sleeper->process->pid, SIGCONT);
    await_stop(sleeper->process->pid);
}

static void sleeper_done(Sleeper *sleeper)
{
    kill(sleeper->process->pid, SIGKILL);
    waitpid(sleeper->process->pid, NULL, 0);
    stage_done(&sleeper->stage);
}

/* Polls, and returns how many of the polls had to read it. */
static int count_reads(Sleeper *sleeper, int polls)
{
    int reads = 0;

    for (int i = 0; i < polls; i++) {
        stage_poll(&sleeper->stage, 1);
        sleep_note_host(&sleeper->context, &sleeper->vmstat);
        reads += !sleep_lasts(&sleeper->context, sleeper->process, &sleeper->sleep);
    }
    return reads;
}

TEST(a_process_is_read_once_it_has_run_and_then_left_alone_again)
{
    CLEANUP(sleeper_done) Sleeper sleeper;

    sleeper_start(&sleeper);
    ck_assert_int_eq(count_reads(&sleeper, 100), 1);
    for (int round = 0; round < 20; round++) {
        sleeper_run(&sleeper);
        ck_assert_int_eq(count_reads(&sleeper, 1), 1);
        count_reads(&sleeper, (int)random_range(0, 6));
    }
    count_reads(&sleeper, 10);
    ck_assert_int_eq(count_reads(&sleeper, 100), 0);
}

TEST(a_sleeper_is_read_when_the_kernel_may_have_changed_it)
{
    CLEANUP(sleeper_done) Sleeper sleeper;

    sleeper_start(&sleeper);
    count_reads(&sleeper, 1);
    sleeper.vmstat.anon_moves++;
    ck_assert_int_eq(count_reads(&sleeper, 1), 1);
    count_reads(&sleeper, 10);

    sleeper.vmstat.dropped_file_pages++;
    ck_assert_int_eq(count_reads(&sleeper, 10), 0);
    ck_assert_int_gt(count_reads(&sleeper, 20), 0);

    sleeper.vmstat.anon_moves = NAN;
    ck_assert_int_eq(count_reads(&sleeper, 10), 10);
}

TEST(a_pid_of_another_namespace_is_always_read)
{
    CLEANUP(sleeper_done) Sleeper sleeper;

    sleeper_start(&sleeper);
    sleeper.context.model->procfs_is_ours = false;
    ck_assert_int_eq(count_reads(&sleeper, 10), 10);
}

TEST(a_young_sleeper_is_refreshed_after_it_has_run_and_at_the_rotation)
{
    CLEANUP(sleeper_done) Sleeper sleeper;
    Refresh refresh = { 0 };

    sleeper_start(&sleeper);
    const CollectContext *context = &sleeper.context;
    const Process *process = sleeper.process;
    for (int runs = 0; runs < 2; runs++) {
        sleeper_run(&sleeper);
        ck_assert(refresh_is_needed(context, &refresh, process->pid, process));
        /* It has failed. */
        ck_assert(refresh_is_needed(context, &refresh, process->pid, process));
        refresh_schedule(context, &refresh, process->pid, process, process->start_time);
        ck_assert(!refresh_is_needed(context, &refresh, process->pid, process));
    }
    stage_poll(&sleeper.stage, HOUR_SECONDS);
    ck_assert(refresh_is_needed(context, &refresh, process->pid, process));
}
