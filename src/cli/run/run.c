/* memmon run: runs a program under the agents and a private daemon, and reports on standard error. */

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/go/exit.h"
#include "cli/run/coverage.h"
#include "cli/run/daemon.h"
#include "cli/run/descriptors.h"
#include "cli/run/report.h"
#include "cli/run/trial.h"

#define MAX_REST_SECONDS 1

/* A Go program's other goroutines go on while it waits for us at its exit. */
#define GO_REST_SECONDS 0.02

/* With no sample at all, a peak of this size is not from the malloc that the agent sees. */
#define MIN_UNSAMPLED_BYTES (32 * MIB)

typedef enum SavedFile {
    SAVED_SERIES,
    SAVED_PROFILE,
    SAVED_EXIT_PROFILE,
    SAVED_COUNT,
} SavedFile;

static const char *const saved_options[SAVED_COUNT] = { "series", "profile", "exit-profile" };

typedef struct Run {
    const Invocation *invocation;
    PrivateDaemon daemon;
    RunAgents agents;
    FILE *files[SAVED_COUNT];
    GoExit *go; /* while a Go program has yet to be held at its exit */
    double start_time;
    RunResult result;
} Run;

static void run_done(Run *run)
{
    heaps_done(&run->result.heaps);
    go_exit_free(run->go);
    meter_done(&run->result.meter);
    private_daemon_stop(&run->daemon);
    for (int i = 0; i < SAVED_COUNT; i++)
        if (run->files[i])
            (void)fclose(run->files[i]);
}

static void explain_heaps(Run *run)
{
    RunResult *result = &run->result;
    cJSON *at_exit = result->heaps.at_exit.heap;

    if (at_exit && member_or_zero(at_exit, "samples") == 0 && !member_text(at_exit, "problem") &&
        result->meter.peak_bytes >= MIN_UNSAMPLED_BYTES)
        cJSON_ReplaceItemInObject(
            at_exit, "problem",
            cJSON_CreateString(
                "The agent saw next to none of this memory, and the program ended too soon to tell "
                "why. It may have an allocator linked in, or map its memory past the C library."));
    if (run->agents.defines_malloc && !run->agents.is_go && at_exit)
        error_set(
            &result->leak_problem, 0,
            "an allocator is linked into the program, where it comes before any agent. Link that as a shared "
            "library");
    if (at_exit || result->heaps.at_peak.heap)
        return;
    if (run->agents.obstacle.message[0] && !run->agents.is_go)
        result->leak_problem.message[0] = '\0';
    if (run->daemon.client && !private_daemon_answers(&run->daemon))
        result->no_stacks = "the private daemon was lost";
    else if (run->agents.obstacle.message[0])
        result->no_stacks = run->agents.obstacle.message;
    else
        result->no_stacks =
            "no agent connected; the program may have file capabilities, or ulimit -n or -v is too tight";
}

static void note_go_failure(Run *run, const Error *cause)
{
    error_set(&run->result.leak_problem, 0, "what the Go program held at exit is not known, because %s",
              cause->message);
}

static void begin_go(Run *run)
{
    Error error;

    if (run->agents.holds_go &&
        go_exit_begin(child_pid(), run_agents_sample_bytes(&run->agents), &run->go, &error) < 0)
        note_go_failure(run, &error);
}

static void finish_go(Run *run)
{
    CLEANUP(go_exit_freep) GoExit *go = TAKE_POINTER(run->go);
    Error error;

    heaps_stop(&run->result.heaps);
    if (go && go_exit_finish(go, run->daemon.client, &error) < 0)
        note_go_failure(run, &error);
}

/* The program goes on even if the daemon does not. */
static void follow(Run *run)
{
    RunResult *result = &run->result;

    begin_go(run);
    meter_begin(&result->meter);
    if (run->daemon.client)
        heaps_watch(&result->heaps);
    while (!child_has_ended(&result->end)) {
        double rest_seconds = meter_sample(&result->meter, clock_since_boot() - run->start_time);

        if (run->daemon.client)
            coverage_check(&result->meter, run->agents.is_go ? child_pid() : 0,
                           isnan(result->options.max_leak_bytes) ? MIN_UNSAMPLED_BYTES
                                                                 : result->options.max_leak_bytes,
                           &result->leak_problem);
        if (!run->agents.holds_go)
            run_agents_tend(&run->agents, child_pid());
        else if (run->go && go_exit_is_reached(run->go))
            finish_go(run);
        usleep((useconds_t)(1e6 * fmin(rest_seconds, run->go ? GO_REST_SECONDS : MAX_REST_SECONDS)));
    }
    result->seconds = result->end.time - run->start_time;
    meter_end(&result->meter, result->seconds, result->end.peak_resident_bytes);
    finish_go(run);
    if (run->daemon.client) {
        private_daemon_catch_up(&run->daemon);
        heaps_finish(&result->heaps);
    }
    explain_heaps(run);
    /* All that is known then is from its last collection, and may have become garbage since. */
    if (run->agents.is_go && !run->agents.holds_go)
        cJSON_Delete(TAKE_POINTER(result->heaps.at_exit.heap));
}

/* Before the run, so that a bad path does not waste one. */
static int open_files(Run *run, Error *error)
{
    /* A closed standard stream stays closed for the program, and none of ours takes its number. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return error_set(error, -EIO, "cannot open /dev/null: %m");
    for (int i = 0; i < SAVED_COUNT; i++) {
        const char *path = invocation_option(run->invocation, saved_options[i]);

        if (path && !(run->files[i] = fopen(path, "we")))
            return error_set(error, -EIO, "cannot write %.200s: %m", path);
    }
    return 0;
}

static bool save_files(Run *run)
{
    const Buffer *contents[SAVED_COUNT] = { [SAVED_PROFILE] = &run->result.heaps.at_peak.pprof,
                                            [SAVED_EXIT_PROFILE] = &run->result.heaps.at_exit.pprof };
    bool saved = true;

    for (int i = 0; i < SAVED_COUNT; i++) {
        FILE *file = TAKE_POINTER(run->files[i]);

        if (!file)
            continue;
        if (contents[i])
            (void)fwrite(buffer_text(contents[i]), 1, contents[i]->length, file);
        if (contents[i] && contents[i]->length == 0)
            log_warning("%s is empty, since there are no stacks",
                        invocation_option(run->invocation, saved_options[i]));
        bool failed = ferror(file);
        if (fclose(file) != 0 || failed) {
            log_error("cannot write %s: %m", invocation_option(run->invocation, saved_options[i]));
            saved = false;
        }
    }
    return saved;
}

/* A shell tells death by a signal from an exit, and stops a loop at the first. */
static int pass_on_status(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

/* Whatever is missing, the program is run. */
static void prepare_watching(Run *run)
{
    Error *obstacle = &run->agents.obstacle;
    Error error;

    if (!run->result.options.has_agents) {
        error_set(obstacle, 0, "of --no-agent");
    } else if (trial_daemon(&error) < 0 || private_daemon_start(&run->daemon, &error) < 0) {
        private_daemon_stop(&run->daemon);
        *obstacle = error;
    } else {
        run->agents.reader = run->daemon.supervisor;
        run->agents.sample_bytes = run->result.options.sample_bytes;
        run_agents_choose(&run->agents, run->result.name);
        run->agents.holds_go = run->agents.is_go &&
                               (!isnan(run->result.options.max_leak_bytes) || run->files[SAVED_EXIT_PROFILE]);
    }
    run->result.meter.stranger = run->daemon.supervisor;
    run->result.meter.series = run->files[SAVED_SERIES];
    run->result.heaps = (Heaps){ run->daemon.client, run->result.options.stacks,
                                 .wants_pprof = run->files[SAVED_PROFILE] || run->files[SAVED_EXIT_PROFILE] };
}

/* A budget that cannot be checked must not pass. */
static int run_unwatched(Run *run, const Error *cause)
{
    if (!isnan(run->result.options.max_peak_bytes) || !isnan(run->result.options.max_leak_bytes))
        return -EIO;
    private_daemon_stop(&run->daemon);
    log_warning("%s, so the program takes the place of memmon, and there will be no report", cause->message);
    return child_replace_us(run->invocation->operands);
}

static int run_program(const Invocation *invocation, Error *error)
{
    CLEANUP(run_done)
    Run run = { invocation,
                .result = { invocation->operands[0], .meter = { .peak_bytes = NAN, .final_bytes = NAN } } };
    CLEANUP(buffer_done) Buffer text = { 0 };
    int r = run_options_read(invocation, &run.result.options, error);

    if (r < 0 || (r = open_files(&run, error)) < 0)
        return r;
    descriptors_note_inherited();
    child_prepare();
    prepare_watching(&run);

    run.start_time = clock_since_boot();
    if ((r = child_start(invocation->operands, &run.agents, run.daemon.folder, error)) != 0)
        return r < 0 ? run_unwatched(&run, error) : r;
    follow(&run);
    private_daemon_stop(&run.daemon);

    bool saved = save_files(&run);
    run_report(&run.result, invocation->writer, &text);
    fputs(buffer_text(&text), stderr);
    return pass_on_status(run.result.end.status) ?: !saved || run_has_failed(&run.result);
}

const Command run_command = {
    .name = "run",
    .operands = "COMMAND...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "Run a program, and check its peak and what it leaks",
    .example = "memmon run --max-peak 512M --max-leak 32K -- ./tests",
    .prints_data = true,
    .runs_program = true,
    .options = {
        { "max-peak", "SIZE", "fail if all its processes together ever held more than this" },
        { "max-leak", "SIZE", "fail if more than this is still held at exit" },
        { "sample-bytes", "SIZE", "sample this often (default: 16K, or finer for --max-leak)" },
        { "limit", "N", "show N stacks at each point (default: 3)" },
        { "series", "FILE", "save the samples as CSV, which memmon replay reads" },
        { "profile", "FILE", "save the heap at its peak, as pprof" },
        { "exit-profile", "FILE", "save what was not freed at exit, as pprof" },
        { "no-agent", NULL, "load no agent, and report only the figures" },
    },
    .run = run_program,
};
