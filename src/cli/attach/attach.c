/* memmon attach and memmon detach: start and stop profiling a process that is running already. */

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/attach/method.h"
#include "cli/attach/offer.h"
#include "cli/command.h"
#include "cli/heap/options.h"
#include "cli/output/output.h"
#include "wire/table.h"

/* The daemon reads a process that has no table within two polls, unless it is busy with others. */
#define PATIENCE_SECONDS 15

enum {
    PAUSE_MICROSECONDS = 50000,

    /* Of attach_and_offer(), beside 0. */
    NOT_TAKEN = 1,
    WAS_ON = 2,
};

static const AttachMethod *const methods[AGENT_KINDS] = {
    [AGENT_NATIVE] = &native_attach_method,
    [AGENT_JVM] = &jvm_attach_method,
    [AGENT_NODE] = &node_attach_method,
    [AGENT_GO] = &go_attach_method,
};

static const Columns columns = {
    .items = {
        { "pid", "PID", COLUMN_NUMBER },
        { "agent", "agent", COLUMN_TEXT },
        { "attached", "attached", COLUMN_TEXT },
        { "changed", "changed", COLUMN_TEXT },
    },
    .count = 4,
};

typedef struct Work {
    Target target;
    AgentKind kind;
    char folder[PATH_MAX];
    uint64_t sample_bytes;
} Work;

typedef struct Outcome {
    int result;
    Error error;
} Outcome;

typedef int Step(Work *work, Error *error);

static void work_done(Work *work)
{
    target_done(&work->target);
}

/* In a process of its own, which neither a signal to memmon nor Ctrl-Z can halt while the target stands
 * still. */
static int run_apart(Step *step, Work *work, Error *error)
{
    Outcome *outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (outcome == MAP_FAILED)
        return error_set(error, -ENOMEM, "out of memory");
    outcome->result = error_set(&outcome->error, -EINTR, "memmon's child was killed");

    pid_t child = fork();
    if (child < 0)
        return error_set(error, -EAGAIN, "memmon cannot fork: %s", strerror(errno));
    if (child == 0) {
        static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP };
        Error own = { "" };

        for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
            signal(ignored[i], SIG_IGN);
        setsid();

        int result = step(work, &own);
        *outcome = (Outcome){ result, own };
        _exit(EXIT_SUCCESS);
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;

    int result = outcome->result;
    *error = outcome->error;
    munmap(outcome, sizeof *outcome);
    return result;
}

static int begin(const Invocation *invocation, Work *work, Error *error)
{
    const char *agent = invocation_option(invocation, "agent");
    pid_t pid;
    int r = invocation_pid(invocation, &pid, error) ?: heap_check_agent(agent, error);

    if (r < 0)
        return r;
    r = target_open(pid, &work->target, error);
    work->kind = agent ? runtime_infos[agent_kind_from_name(agent)]->agent : target_runtime(&work->target);
    return r;
}

static bool daemon_has_agent(Client *client, const Work *work)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;
    Error error;

    return client_get_process(client, work->target.pid, &process, &error) == 0 &&
           strstr(member_or_empty(process, "agent"), runtime_infos[work->kind]->name);
}

static int report(const Invocation *invocation, const Work *work, bool attached, bool changed, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *row = cJSON_CreateObject();
    char name[3 * COMM_SIZE];
    const char *size = attached ? invocation_option(invocation, "sample-bytes") : NULL;
    pid_t pid = work->target.pid;

    text_make_printable(name, sizeof name, work->target.stat.comm);
    if (invocation->writer != &table_writer) {
        text.failed = !cJSON_AddNumberToObject(row, "pid", pid) ||
                      !cJSON_AddStringToObject(row, "agent", runtime_infos[work->kind]->name) ||
                      !cJSON_AddBoolToObject(row, "attached", attached) ||
                      !cJSON_AddBoolToObject(row, "changed", changed);
        invocation->writer->write_one(&text, &columns, row);
    } else if (attached) {
        buffer_printf(&text,
                      changed ? "Attached to %s (PID %d). Its stacks count what it allocates from now on.\n"
                              : "%s (PID %d) has its agent already.\n",
                      name, pid);
        if (!changed && size && !methods[work->kind]->has_no_table)
            buffer_printf(&text,
                          "To change its sampling, run: memmon sampling %d on --sample-bytes %" PRIu64 "\n",
                          pid, work->sample_bytes);
        buffer_printf(&text, "%s what keeps growing with: memmon heap --view growth %d\n",
                      !changed                     ? "See"
                      : work->kind == AGENT_NATIVE ? "In half a minute, see"
                                                   : "After a few collections, see",
                      pid);
    } else {
        buffer_printf(&text, changed ? "Detached from %s (PID %d).\n" : "%s (PID %d) is not attached.\n",
                      name, pid);
    }
    return output_flush(&text, error);
}

static int attach_and_offer(Work *work, Error *error)
{
    const AttachMethod *method = methods[work->kind];
    int r = method->attach(&work->target, &(Attachment){ work->folder, work->sample_bytes }, error);
    CLEANUP(closep) int fd = method->has_no_table ? -1 : r;

    if (r < 0 && r != -EALREADY)
        return r;
    if (offer_table(work->folder, &work->target, work->kind, fd, error) < 0)
        return NOT_TAKEN;
    return r == -EALREADY ? WAS_ON : 0;
}

static int await_reading(Client *client, const Work *work, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;
    char key[32];

    for (double end = clock_since_boot() + PATIENCE_SECONDS; clock_since_boot() < end;
         usleep(PAUSE_MICROSECONDS))
        if (daemon_has_agent(client, work))
            return 0;
    snprintf(key, sizeof key, "%s_problem", runtime_infos[work->kind]->name);
    if (client_get_process(client, work->target.pid, &process, error) == 0)
        error_set(error, 0, "%s", member_text(process, key) ?: "it has too many agents");
    return NOT_TAKEN;
}

/* A process that is gone, or that no agent suits, has its remedy in the cause. */
static int refuse(const Work *work, int r, Error *error)
{
    CLEANUP(buffer_done) Buffer advice = { 0 };
    const RuntimeInfo *info = runtime_infos[work->kind];
    Error cause = *error;

    if (r != -ESRCH && r != -ENOEXEC && info->library) {
        buffer_append_text(&advice, ". Or restart it with: ");
        if (work->folder[0] && !streq(work->folder, SYSTEM_RUNTIME_DIRECTORY)) {
            buffer_append_text(&advice, "MEMMON_RUNTIME_DIR=");
            buffer_append_shell_word(&advice, work->folder);
            buffer_append_text(&advice, " ");
        }
        buffer_printf(&advice, "%s=%s%s", info->variable, info->prefix, runtime_find_library(info));
    }
    return error_set(error, -EPERM, "cannot attach to process %d: %s%s", work->target.pid, cause.message,
                     buffer_text(&advice));
}

static int parse_sample_bytes(const Invocation *invocation, uint64_t *ret, Error *error)
{
    const char *size = invocation_option(invocation, "sample-bytes");
    double bytes = TABLE_DEFAULT_SAMPLE_BYTES;

    if (size && (parse_size(size, &bytes) < 0 || bytes > (double)TABLE_MAX_SAMPLE_BYTES))
        return error_set(error, -EINVAL, "--sample-bytes takes a size up to 4G, such as 64K, not \"%.80s\"",
                         size);
    *ret = (uint64_t)bytes;
    return 0;
}

static int find_daemon(Client *client, Work *work, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;

    return client_await_process(client, work->target.pid, &process, error)
               ?: offer_find_folder(client, work->folder, error);
}

static int run_attach(const Invocation *invocation, Error *error)
{
    CLEANUP(work_done) Work work = { .target = TARGET_NONE };
    Error daemon_error;
    int r = parse_sample_bytes(invocation, &work.sample_bytes, error) ?: begin(invocation, &work, error);

    if (r == -EINVAL || r == -ESRCH)
        return r == -EINVAL ? r : refuse(&work, r, error);

    int found = find_daemon(invocation->client, &work, r < 0 ? &daemon_error : error);
    if (found == 0 && daemon_has_agent(invocation->client, &work))
        return report(invocation, &work, true, false, error);
    if (r == 0 && found < 0)
        return found;
    if (r < 0 || (r = run_apart(attach_and_offer, &work, error)) < 0)
        return refuse(&work, r, error);

    if (r != NOT_TAKEN && methods[work.kind]->has_no_table)
        r = await_reading(invocation->client, &work, error) ?: r;

    /* The agent's own offer may have got through. */
    if (r == NOT_TAKEN && !daemon_has_agent(invocation->client, &work))
        return error_prefix(error, -EIO, "process %d has its agent now, but the daemon has not taken it on: ",
                            work.target.pid);
    return report(invocation, &work, true, r != WAS_ON, error);
}

static int detach(Work *work, Error *error)
{
    return methods[work->kind]->detach(&work->target, error);
}

static int detach_and_tell(Client *client, Work *work, Error *error)
{
    int r = run_apart(detach, work, error);
    Error ignored;

    /* Or else the daemon finds out at its next poll. */
    if (r == 0 && find_daemon(client, work, &ignored) == 0)
        offer_table(work->folder, &work->target, work->kind, -1, &ignored);
    return r;
}

/* Returns 0 if any was attached. Otherwise -ENOTCONN stands for none, and -ENOTSUP for one from the start. */
static int detach_all(Client *client, Work *work, Error *error)
{
    AgentKind detached = work->kind;
    int result = -ENOTCONN;

    for (work->kind = 0; work->kind < AGENT_KINDS; work->kind++) {
        int r = methods[work->kind] ? detach_and_tell(client, work, error) : -ENOTCONN;

        if (r < 0 && r != -ENOTCONN && r != -ENOTSUP)
            return r;
        detached = r == 0 ? work->kind : detached;
        result = result == 0 || r == -ENOTCONN ? result : r;
    }
    work->kind = detached;
    return result;
}

static int run_detach(const Invocation *invocation, Error *error)
{
    CLEANUP(work_done) Work work = { .target = TARGET_NONE };
    int r = begin(invocation, &work, error);

    if (r == 0)
        r = (invocation_option(invocation, "agent") ? detach_and_tell : detach_all)(invocation->client, &work,
                                                                                    error);
    if (r == -ENOTSUP)
        error_set(error, r, "it was started with its agent; to pause that, run memmon sampling %d off",
                  work.target.pid);
    if (r < 0 && r != -ENOTCONN)
        return r == -EINVAL ? r
                            : error_prefix(error, -EPERM, "cannot detach from process %d: ", work.target.pid);
    return report(invocation, &work, false, r == 0, error);
}

const Command attach_command = {
    .name = "attach",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Start to profile a process that is running, with no restart",
    .example = "memmon attach 1234",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        { "sample-bytes", "SIZE", "take a sample for about this many bytes allocated (default: 512K)" },
        { "agent", "AGENT", "native, jvm or go (default: the one that suits the process)" },
    },
    .run = run_attach,
};

const Command detach_command = {
    .name = "detach",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Stop profiling a process that was attached to, and drop its profile",
    .example = "memmon detach 1234",
    .prints_data = true,
    .asks_daemon = true,
    .options = { { "agent", "AGENT", "native, jvm or go (default: all)" } },
    .run = run_detach,
};
