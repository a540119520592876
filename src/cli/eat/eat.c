/* memmon eat: consume memory on purpose. A child eats; this process watches it, and reports. */

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/eat/child.h"
#include "cli/eat/oom-counter.h"
#include "cli/output/output.h"

#define CLEAR_LINE "\r\033[K"

enum {
    RESERVE_BYTES = 256 << 10,
    LOOK_NANOSECONDS = 200 * 1000 * 1000,
};

typedef struct Ending {
    pid_t child;
    int status;       /* as from waitpid() */
    int interruption; /* the signal that asked for a stop, or 0 */
    bool oom_killed;
    double seconds;
    Progress progress;
} Ending;

static int parse_bytes(const char *option, const char *text, double *ret, Error *error)
{
    if (text && (parse_size(text, ret) < 0 || *ret < 1))
        return error_set(error, -EINVAL, "--%s takes a size above 0, such as 512M or 1.5GiB, not \"%.80s\"",
                         option, text);
    return 0;
}

static int parse_options(const Invocation *invocation, EatOptions *options, Error *error)
{
    const char *max = invocation_option(invocation, "max"), *hold = invocation_option(invocation, "hold"),
               *shape = invocation_option(invocation, "shape");
    double max_bytes = 0;

    *options = (EatOptions){ .shape = shape_from_name(shape), .bytes_per_second = INFINITY };
    if (!max)
        return error_set(error, -EINVAL, "eat needs --max SIZE, the most that it may take");
    if (!options->shape)
        return error_set(error, -EINVAL, "--shape takes array, string, list, tree or garbage, not \"%.80s\"",
                         shape);
    if (hold && parse_duration(hold, &options->hold_seconds) < 0)
        return error_set(error, -EINVAL, "--hold takes a duration, such as 30s or 10m, not \"%.80s\"", hold);

    int r = parse_bytes("max", max, &max_bytes, error);
    if (r < 0)
        return r;
    options->max_bytes = (uint64_t)max_bytes;
    return parse_bytes("rate", invocation_option(invocation, "rate"), &options->bytes_per_second, error);
}

static void show_progress(const EatOptions *options, const Progress *progress, double seconds)
{
    const char *activity = !options->shape->grows ? "churning" : progress->holding ? "holding" : "eating";

    fprintf(stderr, CLEAR_LINE "%s: %s of %s, %" PRIu64 " refused, %s", activity,
            format_size((double)progress->obtained_bytes).text, format_size((double)options->max_bytes).text,
            progress->refusals, format_duration(floor(seconds)).text);
}

static bool is_interruption(int signal_number)
{
    return signal_number == SIGINT || signal_number == SIGTERM;
}

static int fatal_signal(const Ending *ending)
{
    return WIFSIGNALED(ending->status) ? WTERMSIG(ending->status) : 0;
}

/* A job in the background leaves the prompt alone. */
static bool progress_is_seen(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return isatty(STDERR_FILENO) && (foreground <= 0 || foreground == getpgrp());
}

static void await_child(const EatOptions *options, const Progress *progress, const sigset_t *signals,
                        OomCounter *counter, double start, Ending *ending)
{
    bool shown = false;

    while (waitpid(ending->child, &ending->status, WNOHANG) == 0) {
        oom_counter_update(counter, ending->child);
        if (progress_is_seen()) {
            show_progress(options, progress, clock_seconds(CLOCK_MONOTONIC) - start);
            shown = true;
        }

        /* Not SIGKILL, which would hide an OOM kill: systemd answers one by stopping the unit. */
        int received = sigtimedwait(signals, NULL, &(struct timespec){ .tv_nsec = LOOK_NANOSECONDS });
        if (is_interruption(received)) {
            kill(ending->child, received);
            kill(ending->child, SIGCONT);
        }
    }
    if (shown)
        fputs(CLEAR_LINE, stderr);
    ending->seconds = clock_seconds(CLOCK_MONOTONIC) - start;
    ending->interruption = is_interruption(fatal_signal(ending)) ? fatal_signal(ending) : 0;
    ending->oom_killed = fatal_signal(ending) == SIGKILL && oom_counter_has_risen(counter);
    ending->progress = *progress;
}

/* Leaves the signals blocked, so that none cuts the report short. */
static int supervise(const EatOptions *options, Progress *progress, Ending *ending, Error *error)
{
    static const int awaited[] = { SIGINT, SIGTERM, SIGCHLD };
    pid_t parent = getpid();
    sigset_t signals;
    OomCounter counter;

    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(awaited); i++) {
        sigaddset(&signals, awaited[i]);
        signal(awaited[i], SIG_DFL);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    oom_counter_start(&counter);

    double start = clock_seconds(CLOCK_MONOTONIC);
    if ((ending->child = fork()) < 0)
        return error_set(error, -ECHILD, "cannot start the eater: %m");
    if (ending->child == 0) {
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
        eat_as_child(options, progress, parent);
    }
    await_child(options, progress, &signals, &counter, start, ending);
    return 0;
}

/* The reserve is room for the report, whoever has taken the rest by then. The child gets no copy of it. */
static int eat_with_reserve(const EatOptions *options, Ending *ending, Error *error)
{
    int access = PROT_READ | PROT_WRITE, flags = MAP_ANONYMOUS | MAP_POPULATE, r;
    Progress *progress = mmap(NULL, sizeof *progress, access, flags | MAP_SHARED, -1, 0);
    void *reserve = mmap(NULL, RESERVE_BYTES, access, flags | MAP_PRIVATE, -1, 0);

    if (progress == MAP_FAILED || reserve == MAP_FAILED) {
        r = error_set(error, -ENOMEM, "there is no room even for a reserve of %s",
                      format_size(RESERVE_BYTES).text);
    } else {
        madvise(reserve, RESERVE_BYTES, MADV_DONTFORK);
        r = supervise(options, progress, ending, error);
    }
    if (reserve != MAP_FAILED)
        munmap(reserve, RESERVE_BYTES);
    if (progress != MAP_FAILED)
        munmap(progress, sizeof *progress);
    return r;
}

static const char *outcome_of(const EatOptions *options, const Ending *ending)
{
    if (ending->interruption)
        return "interrupted";
    if (ending->status != 0)
        return ending->oom_killed ? "oom-killed" : fatal_signal(ending) ? "killed" : "failed";
    return ending->progress.obtained_bytes < options->max_bytes ? "out-of-room" : "reached-max";
}

static int report(const Writer *writer, const EatOptions *options, const Ending *ending, Error *error)
{
    static const Column items[] = {
        { "outcome", "outcome", COLUMN_TEXT },   { "obtained_bytes", "obtained", COLUMN_BYTES },
        { "max_bytes", "max", COLUMN_BYTES },    { "refusals", "refusals", COLUMN_NUMBER },
        { "shape", "shape", COLUMN_TEXT },       { "seconds", "took", COLUMN_DURATION },
        { "pid", "eater's PID", COLUMN_NUMBER },
    };
    CLEANUP(cJSON_Deletep) cJSON *row = cJSON_CreateObject();
    CLEANUP(buffer_done) Buffer text = { 0 };
    Columns columns = { 0 };

    text.failed = !cJSON_AddStringToObject(row, "outcome", outcome_of(options, ending)) ||
                  !cJSON_AddNumberToObject(row, "obtained_bytes", (double)ending->progress.obtained_bytes) ||
                  !cJSON_AddNumberToObject(row, "max_bytes", (double)options->max_bytes) ||
                  !cJSON_AddNumberToObject(row, "refusals", (double)ending->progress.refusals) ||
                  !cJSON_AddStringToObject(row, "shape", options->shape->name) ||
                  !cJSON_AddNumberToObject(row, "seconds", round(ending->seconds * 1000) / 1000) ||
                  !cJSON_AddNumberToObject(row, "pid", ending->child);
    columns_add_each(&columns, items, ARRAY_SIZE(items));
    writer->write_one(&text, &columns, row);
    return output_flush(&text, error);
}

/* So that a shell's loop stops too. */
static void die_of(int signal_number)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, signal_number);
    raise(signal_number);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

static int run(const Invocation *invocation, Error *error)
{
    Ending ending = { 0 };
    EatOptions options;

    int r = parse_options(invocation, &options, error);
    if (r >= 0)
        r = eat_with_reserve(&options, &ending, error);
    if (r >= 0)
        r = report(invocation->writer, &options, &ending, error);
    if (r < 0 || ending.status == 0)
        return r;

    ShortText obtained = format_size((double)ending.progress.obtained_bytes);
    if (ending.interruption) {
        die_of(ending.interruption);
        return error_set(error, -EINTR, "interrupted"); /* PID 1 outlives its own signals */
    }
    if (ending.oom_killed)
        return error_set(error, -ENOMEM, "the eater was killed by the kernel for lack of memory, at %s",
                         obtained.text);
    if (fatal_signal(&ending))
        return error_set(error, -ECHILD, "the eater was killed by signal %d, at %s; no OOM kill was counted",
                         fatal_signal(&ending), obtained.text);
    return error_set(error, -ECHILD, "the eater failed with status %d", WEXITSTATUS(ending.status));
}

const Command eat_command = {
    .name = "eat",
    .summary = "Consume memory on purpose, to test an alert or a limit",
    .example = "memmon eat --max 1G --rate 10M --hold 5m",
    .prints_data = true,
    .options = {
        { "max", "SIZE", "the most to take; required" },
        { "rate", "SIZE", "how much to take each second (default: as fast as it can)" },
        { "shape", "SHAPE", "array (the default), string, list, tree, or garbage, which never grows" },
        { "hold", "DURATION", "how long to keep it afterwards (default: 0)" },
    },
    .run = run,
};
