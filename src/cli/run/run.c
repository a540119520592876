/* memmon run: runs a program under the agents and a private daemon, and reports on standard error. */

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cjson.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/run/daemon.h"
#include "cli/run/descriptors.h"
#include "cli/run/report.h"
#include "cli/run/trial.h"

/* Samples grow sparser as the run goes on, from about the daemon's own interval. */
#define MIN_PERIOD_SECONDS 0.02
#define MAX_PERIOD_SECONDS 0.5
#define PERIOD_SHARE 0.002

/* A new high is worth a profile if it is this much above the last that had one. */
#define NEW_HIGH_RATIO 1.02

enum {
    DEFAULT_STACKS = 3
};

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
    int stacks;
    double start_time;
    double poll_time; /* of the last sample */
    RunResult result;
} Run;

static void snapshot_done(Snapshot *snapshot)
{
    cJSON_Delete(snapshot->heap);
    buffer_done(&snapshot->pprof);
}

static void run_done(Run *run)
{
    private_daemon_stop(&run->daemon);
    snapshot_done(&run->result.at_peak);
    snapshot_done(&run->result.at_exit);
    for (int i = 0; i < SAVED_COUNT; i++)
        if (run->files[i])
            (void)fclose(run->files[i]);
}

/* Returns NULL if there is no such heap. */
static cJSON *fetch_heap(const Run *run, const char *agent, bool exited, int stacks)
{
    cJSON *heap = NULL;
    char route[160];
    Error error;

    snprintf(route, sizeof route, "/api/v1/groups/followed/heap?agent=%s&exited=%s&limit=%d", agent,
             exited ? "true" : "false", stacks);
    return client_get(run->daemon.client, route, &heap, &error) < 0 ? NULL : heap;
}

static double live_bytes(const Run *run, const RuntimeInfo *info, bool exited)
{
    CLEANUP(cJSON_Deletep) cJSON *heap = fetch_heap(run, info->name, exited, 0);

    return member_or_zero(heap, "live_bytes");
}

/* A runtime's own native stacks would bury those of its program, but it may be a small part of the run. */
static const char *choose_agent(const Run *run, bool exited)
{
    for (AgentKind kind = AGENT_NATIVE + 1; kind < AGENT_KINDS; kind++) {
        const RuntimeInfo *info = runtime_infos[kind];
        double bytes = info->agent == kind ? live_bytes(run, info, exited) : 0;

        if (bytes > 0 && live_bytes(run, &native_info, exited) < bytes + info->own_native_bytes)
            return info->name;
    }
    return native_info.name;
}

static bool take_snapshot(const Run *run, bool exited, Snapshot *snapshot)
{
    bool saved = run->files[SAVED_PROFILE] || (exited && run->files[SAVED_EXIT_PROFILE]);
    Snapshot taken = { .agent = choose_agent(run, exited) };
    char route[160];
    Error error;

    taken.heap = fetch_heap(run, taken.agent, exited, run->stacks);
    /* The program may have let go since the sample, and then the last snapshot is nearer its peak. */
    if (!taken.heap ||
        (taken.agent == snapshot->agent && NEW_HIGH_RATIO * member_or_zero(taken.heap, "live_bytes") <
                                               member_or_zero(snapshot->heap, "live_bytes"))) {
        snapshot_done(&taken);
        return false;
    }
    snprintf(route, sizeof route, "/groups/followed/debug/pprof/heap?agent=%s&exited=%s", taken.agent,
             exited ? "true" : "false");
    if (saved && client_get_gzip(run->daemon.client, route, &taken.pprof, &error) < 0)
        buffer_clear(&taken.pprof); /* it has just exited */
    snapshot_done(snapshot);
    *snapshot = taken;
    return true;
}

static int sample(Run *run, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *group = NULL;
    RunResult *result = &run->result;
    int r = private_daemon_read(&run->daemon, &group, error);

    if (r < 0 || member_or_zero(group, "processes") == 0 || member_or_zero(group, "time") == run->poll_time)
        return r;
    double bytes = member_or_zero(group, "consumption_bytes"), seconds = clock_since_boot() - run->start_time;

    run->poll_time = member_or_zero(group, "time");
    result->peak_bytes = fmax(result->peak_bytes, fmax(bytes, member_or_zero(group, "peak_bytes")));
    result->final_bytes = bytes;
    plot_add(&result->plot, seconds, bytes, PLOT_PLAIN);
    if (run->files[SAVED_SERIES])
        fprintf(run->files[SAVED_SERIES], "%.3f,%.0f\n", seconds, bytes);
    if (bytes > NEW_HIGH_RATIO * result->snapshot_bytes && take_snapshot(run, false, &result->at_peak)) {
        result->snapshot_bytes = bytes;
        result->snapshot_seconds = seconds;
    }
    return 0;
}

/* wait4() knows nothing of the children that are still running. */
static void add_survivors_peak(Run *run)
{
    CLEANUP(cJSON_Deletep) cJSON *list = NULL;
    double *peak = &run->result.end.peak_resident_bytes;
    Error error;

    if (client_get(run->daemon.client, "/api/v1/processes?sort=peak_resident_bytes&limit=1", &list, &error) ==
        0)
        *peak = fmax(*peak,
                     member_or_zero(cJSON_GetArrayItem(member(list, "processes"), 0), "peak_resident_bytes"));
}

/* The daemon cannot look into a process that has exited, so "0 B live" needs the reason from before. */
static void explain_exit(RunResult *result)
{
    cJSON *heap = result->at_exit.heap;
    const char *problem = member_text(result->at_peak.heap, "problem");

    if (member_or_zero(heap, "samples") > 0)
        return;
    if (!problem && result->end.peak_resident_bytes >= MIN_UNSAMPLED_BYTES)
        problem =
            "The agent saw next to none of this memory, and the program ended too soon to tell why. It may "
            "have an allocator linked in, or map its memory past the C library.";
    if (problem)
        cJSON_ReplaceItemInObject(heap, "problem", cJSON_CreateString(problem));
}

/* The program goes on even if the daemon does not. */
static void follow(Run *run)
{
    RunResult *result = &run->result;
    bool sampling = run->daemon.client != NULL;
    Error error;

    while (!child_has_ended(&result->end)) {
        double period = PERIOD_SHARE * (clock_since_boot() - run->start_time);

        run_agents_tend(&run->agents, child_pid());
        if (sampling && !(sampling = sample(run, &error) >= 0))
            log_warning("the samples end here: %s", error.message);
        usleep((useconds_t)(1e6 * fmin(fmax(period, MIN_PERIOD_SECONDS), MAX_PERIOD_SECONDS)));
    }
    result->seconds = result->end.time - run->start_time;
    if (!run->daemon.client) {
        result->no_stacks = run->agents.obstacle.message;
        return;
    }
    private_daemon_catch_up(&run->daemon);
    add_survivors_peak(run);
    if (take_snapshot(run, true, &result->at_exit))
        explain_exit(result);
    if (result->at_exit.heap || result->at_peak.heap)
        return;
    if (!sampling)
        result->no_stacks = "the private daemon was lost";
    else if (run->agents.obstacle.message[0])
        result->no_stacks = run->agents.obstacle.message;
    else
        result->no_stacks =
            "no agent connected; the program may have file capabilities, or ulimit -n or -v is too tight";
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
    const Buffer *peak = &run->result.at_peak.pprof, *exit = &run->result.at_exit.pprof;
    const Buffer *contents[SAVED_COUNT] = {
        [SAVED_PROFILE] = peak->length > 0 ? peak : exit, [SAVED_EXIT_PROFILE] = exit
    };
    bool saved = true;

    for (int i = 0; i < SAVED_COUNT; i++) {
        FILE *file = TAKE_POINTER(run->files[i]);

        if (!file)
            continue;
        if (contents[i])
            (void)fwrite(buffer_text(contents[i]), 1, contents[i]->length, file);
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

    if (trial_daemon(&error) < 0 || private_daemon_start(&run->daemon, &error) < 0) {
        private_daemon_stop(&run->daemon);
        *obstacle = error;
    } else if (invocation_option(run->invocation, "no-agent")) {
        error_set(obstacle, 0, "of --no-agent");
    } else {
        run->agents.reader = run->daemon.supervisor;
        run_agents_choose(&run->agents, run->result.name);
    }
}

/* A budget that cannot be checked must not pass. */
static int run_unwatched(Run *run, const Error *cause)
{
    if (!isnan(run->result.budget_bytes))
        return -EIO;
    private_daemon_stop(&run->daemon);
    log_warning("%s, so the program takes the place of memmon, and there will be no report", cause->message);
    return child_replace_us(run->invocation->operands);
}

static int run_program(const Invocation *invocation, Error *error)
{
    CLEANUP(run_done)
    Run run = { invocation, .result = { invocation->operands[0], .budget_bytes = NAN, .peak_bytes = NAN,
                                        .final_bytes = NAN } };
    CLEANUP(buffer_done) Buffer text = { 0 };
    const char *budget = invocation_option(invocation, "max-peak");

    if (budget && parse_size(budget, &run.result.budget_bytes) < 0)
        return error_set(error, -EINVAL, "--max-peak takes a size such as 512M, not \"%.80s\"", budget);
    int r = invocation_count(invocation, "limit", &run.stacks, error);
    run.stacks = run.stacks ?: DEFAULT_STACKS;
    if (r < 0 || (r = open_files(&run, error)) < 0)
        return r;
    descriptors_note_inherited();
    child_prepare();
    prepare_watching(&run);

    run.start_time = clock_since_boot();
    if ((r = child_start(invocation->operands, &run.agents, run.daemon.folder, error)) != 0)
        return r < 0 ? run_unwatched(&run, error) : r;
    if (run.files[SAVED_SERIES])
        fputs("seconds,consumption_bytes\n", run.files[SAVED_SERIES]);
    follow(&run);
    private_daemon_stop(&run.daemon);

    bool saved = save_files(&run);
    run_report(&run.result, invocation->writer, &text);
    fputs(buffer_text(&text), stderr);
    return pass_on_status(run.result.end.status) ?: !saved || run_is_over_budget(&run.result);
}

const Command run_command = {
    .name = "run",
    .operands = "COMMAND...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "Run a program, and report its peak and the stacks that held the most",
    .example = "memmon run --max-peak 512M -- ./server --once",
    .prints_data = true,
    .runs_program = true,
    .options = {
        { "max-peak", "SIZE", "fail if the kernel's peak resident size is more than this" },
        { "limit", "N", "show N stacks at each point (default: 3)" },
        { "series", "FILE", "save the samples as CSV, which memmon replay reads" },
        { "profile", "FILE", "save the heap at the highest sampled point, as pprof" },
        { "exit-profile", "FILE", "save what was not freed at exit, as pprof" },
        { "no-agent", NULL, "load no agent, and report only the figures" },
    },
    .run = run_program,
};
