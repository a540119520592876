#include "cli/go/exit.h"

#ifdef __x86_64__

#include <inttypes.h>
#include <sys/syscall.h>

#include "cli/go/attach.h"
#include "cli/go/collect.h"
#include "cli/go/final-reading.h"
#include "cli/go/hold.h"
#include "cli/go/tracee.h"
#include "procfs/executable.h"
#include "procfs/go/functions.h"
#include "procfs/process.h"

struct GoExit {
    uint64_t sample_bytes;
    ProcStat stat;
    GoSwitch profile;
    GoCollector collector;
    GoHold hold;
};

/* Where the start is stopped, in the order in which it comes there. */
enum {
    AFTER_ALLOCATOR,
    AFTER_GODEBUG,
    AFTER_VARIABLES, /* of the runtime. Only Go 1.19 sets the rate among those. */
    BEFORE_PROGRAM,  /* and before the initialisers of any other package */
    MILESTONE_COUNT,
};

static const char *const milestone_names[MILESTONE_COUNT] = {
    [AFTER_ALLOCATOR] = "runtime.mcommoninit",
    [AFTER_GODEBUG] = "runtime.gcinit",
    [AFTER_VARIABLES] = "runtime.init.0",
    [BEFORE_PROGRAM] = "runtime.gcenable",
};

void go_exit_prepare_child(void)
{
    tracee_prepare();
}

static bool is_go(int directory_fd)
{
    CLEANUP(closep) int fd = proc_executable_open(directory_fd);

    return fd >= 0 && elf_is_go(fd);
}

/* One that is not needed gets an empty span. */
static bool find_milestones(GoImage *image, GoSpan ret[static MILESTONE_COUNT])
{
    go_find_runtime_functions(image, milestone_names, MILESTONE_COUNT, ret);
    for (int i = 0; i < MILESTONE_COUNT; i++)
        if (i == AFTER_VARIABLES && !image->is_old)
            ret[i] = (GoSpan){ 0, 0 };
        else if (ret[i].start == 0)
            return false;
    return true;
}

/* The runtime counts the processors first of all. By then its tables have been relocated. */
static int find_runtime(GoExit *watch, Tracee *tracee, GoSpan milestones[static MILESTONE_COUNT],
                        Error *error)
{
    CLEANUP(closep) int fd = proc_open_local(tracee->pid);

    if (fd < 0 || proc_stat_read(fd, &watch->stat) < 0)
        return error_set(error, -EIO, "it cannot be found in /proc");
    if (!is_go(fd))
        return error_set(error, -ENOEXEC, "it is not a Go program, or its file may not be read");

    int r = tracee_run_to_call(tracee, SYS_sched_getaffinity, error)
                ?: go_switch_find(fd, &watch->profile, error);
    if (r < 0)
        return r;

    GoImage *image = watch->profile.image;
    if (!find_milestones(image, milestones) || !go_collector_find(image, &watch->collector) ||
        !go_hold_find(image, tracee->pid, &watch->hold))
        return error_set(error, -ENOEXEC,
                         "its runtime does not start and exit like those of Go 1.19 to 1.26");
    return 0;
}

/* Before Go 1.24, the distance to the next sample stays as it was drawn although the rate changes, and one
 * drawn at 512 KiB would hide that much. The first is drawn as the allocator is set up. From then until the
 * program's own code, the rate is put back to 0 wherever the runtime may have set it. */
static int start(GoExit *watch, Tracee *tracee, const GoSpan *milestones, Error *error)
{
    const GoSwitch *profile = &watch->profile;
    int r = go_switch_set(profile, watch->sample_bytes, error);

    for (int i = 0; i < MILESTONE_COUNT && r == 0; i++)
        if (milestones[i].start != 0)
            r = tracee_run_to(tracee, profile->image, milestones[i].start, error)
                    ?: go_switch_set(profile, i == BEFORE_PROGRAM ? watch->sample_bytes : 0, error);
    return r
               ?: go_hold_install(&watch->hold, tracee, profile->variables.sample_bytes,
                                  watch->collector.enter_call, error);
}

int go_exit_begin(pid_t pid, uint64_t sample_bytes, GoExit **ret, Error *error)
{
    CLEANUP(tracee_release) Tracee tracee = { 0 };
    CLEANUP(go_exit_freep) GoExit *watch = NULL;
    GoSpan milestones[MILESTONE_COUNT] = { 0 };
    int r = tracee_take(pid, &tracee, error);

    if (r < 0)
        return r;
    if (!(watch = calloc(1, sizeof *watch)))
        return error_set(error, -ENOMEM, "memmon is out of memory");
    watch->sample_bytes = MAX(sample_bytes, 1);
    if ((r = find_runtime(watch, &tracee, milestones, error)) < 0 ||
        (r = start(watch, &tracee, milestones, error)) < 0)
        return r;
    *ret = TAKE_POINTER(watch);
    return 0;
}

bool go_exit_is_reached(GoExit *watch)
{
    return go_hold_is_reached(&watch->hold);
}

/* The program is stopped for the reading, so that its other goroutines do no more than they must. */
static int read_held(GoExit *watch, Client *daemon, Error *error)
{
    int64_t rate = go_hold_sample_bytes(&watch->hold);
    int r;

    if (rate <= 0 || (uint64_t)rate > watch->sample_bytes)
        return error_set(error, -ERANGE,
                         "it set runtime.MemProfileRate to %" PRId64 ", and the check needs 1 to %" PRIu64,
                         rate, watch->sample_bytes);
    if (!daemon)
        return error_set(error, -ENOTCONN, "there is no private daemon");
    if ((r = go_collect(&watch->collector, &watch->hold, &watch->profile.variables, error)) < 0 ||
        (r = go_hold_stop(&watch->hold, error)) < 0 ||
        (r = go_switch_set(&watch->profile, (uint64_t)rate, error)) < 0)
        return r;
    return go_await_final_reading(daemon, &watch->hold, &watch->stat, error);
}

int go_exit_finish(GoExit *watch, Client *daemon, Error *error)
{
    int r = go_hold_is_reached(&watch->hold)
                ? read_held(watch, daemon, error)
                : error_set(error, -ESRCH,
                            "it was not seen to return from main or to call os.Exit(0); it may have failed, "
                            "run another program in its place, exited from C, or been built with -race");

    go_hold_release(&watch->hold);
    return r;
}

void go_exit_free(GoExit *watch)
{
    if (!watch)
        return;
    go_hold_release(&watch->hold);
    go_switch_done(&watch->profile);
    free(watch);
}

#else

static int refuse(Error *error)
{
    return error_set(error, -ENOTSUP, "a Go program can be held at its exit only on x86-64");
}

void go_exit_prepare_child(void)
{
}

int go_exit_begin(UNUSED pid_t pid, UNUSED uint64_t sample_bytes, UNUSED GoExit **ret, Error *error)
{
    return refuse(error);
}

bool go_exit_is_reached(UNUSED GoExit *watch)
{
    return false;
}

int go_exit_finish(UNUSED GoExit *watch, UNUSED Client *daemon, Error *error)
{
    return refuse(error);
}

void go_exit_free(UNUSED GoExit *watch)
{
}

#endif
