#include "cli/run/agents.h"

#include <math.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/go/attach.h"
#include "cli/run/program.h"
#include "cli/run/trial.h"
#include "procfs/process.h"
#include "wire/table.h"

/* See src/agent/preload.mk. */
#define PRELOAD_FOLDER "libmemmon-preload"

enum {
    /* Its runtime switches the profile off as it starts, which takes milliseconds. */
    MAX_GO_TRIES = 50
};

static int find_agent(const RuntimeInfo *info, char ret[static PATH_MAX], Error *error)
{
    if (!runtime_locate_library(info, ret))
        return error_set(error, -ENOENT, "%s is missing", info->library);
    if (strpbrk(ret, info->unquotable))
        return error_set(error, -EINVAL, "the path of an agent may have none of \"%s\", and is %.300s",
                         info->unquotable, ret);
    return 0;
}

/* With "$PLATFORM" in its path, the agent is neither an error to a 32-bit program's loader, nor fatal to
 * musl's. */
static void prefer_path_by_platform(char path[static PATH_MAX])
{
    const char *platform = (const char *)getauxval(AT_PLATFORM); /* NOLINT(performance-no-int-to-ptr) */
    int folder_length = (int)(strrchr(path, '/') - path);
    char other[PATH_MAX];

    snprintf(other, sizeof other, "%.*s/" PRELOAD_FOLDER "/%s/libmemmon.so", folder_length, path,
             platform ?: "?");
    if (access(other, R_OK) == 0)
        snprintf(path + folder_length, PATH_MAX - (size_t)folder_length,
                 "/" PRELOAD_FOLDER "/$PLATFORM/libmemmon.so");
}

static int choose_native(RunAgents *agents)
{
    char path[PATH_MAX];
    int r = find_agent(&native_info, path, &agents->obstacle);

    if (r < 0 || (r = trial_native_agent(path, &agents->obstacle)) < 0)
        return r;
    prefer_path_by_platform(path);
    memcpy(agents->words[AGENT_NATIVE], path, sizeof path);
    return 0;
}

static bool is_foreign(ProgramKind kind)
{
    return kind == PROGRAM_OTHER_PROCESSOR || kind == PROGRAM_OTHER_LIBC;
}

/* A runtime that cannot load its agent does not start. These are the launchers that a script would pick. */
static int check_usual_launchers(const RuntimeInfo *info, Error *error)
{
    const char *home = getenv(info->home_variable);
    char launcher[PATH_MAX];

    snprintf(launcher, sizeof launcher, "%s/bin/%s", home ?: "/usr", info->launcher);
    if (is_foreign(program_classify(info->launcher).kind) ||
        (home && is_foreign(program_classify(launcher).kind)))
        return error_set(error, -ENOTSUP, "%s is for another architecture or C library than the %s agent",
                         info->launcher, info->title);
    return 0;
}

static void choose_for_launcher(RunAgents *agents, AgentKind kind, const char *program)
{
    const RuntimeInfo *info = runtime_infos[kind];
    bool is_launcher = streq(basename(program), info->launcher);
    char path[PATH_MAX], *word = agents->words[kind];
    Error error;

    int r = find_agent(info, path, &error);
    snprintf(word, sizeof agents->words[kind], "%s%s", info->prefix, path);
    if (info->rate_option && !isnan(agents->sample_bytes))
        snprintf(strchr(word, '\0'), sizeof agents->words[kind] - strlen(word), "%s%.0f", info->rate_option,
                 agents->sample_bytes);
    if (r == 0 && info->home_variable)
        r = is_launcher ? trial_launcher(info, program, word, &error) : check_usual_launchers(info, &error);
    if (r == 0)
        return;
    word[0] = '\0';
    if (is_launcher || r != -ENOENT)
        log_warning("there will be no %s stacks, because %s", info->language, error.message);
}

/* A static or setuid program ignores the variables, and what it starts may still use them. */
void run_agents_choose(RunAgents *agents, const char *program)
{
    ElfProgram file = program_classify(program);
    ProgramKind kind = file.kind;

    agents->defines_malloc = file.defines_malloc;
    agents->is_go = file.is_go && kind != PROGRAM_SET_ID;
    if (agents->is_go)
        error_set(&agents->obstacle, 0,
                  "the Go program ended before its profile was read, or held less than 4 MiB, or may not be "
                  "traced");
    else if (kind != PROGRAM_ORDINARY)
        error_set(&agents->obstacle, 0, "%s. %s", program_obstacle(kind), program_remedy(kind));
    if (is_foreign(kind) || kind == PROGRAM_SANITIZED || choose_native(agents) < 0)
        return;
    for (AgentKind other = 0; other < AGENT_KINDS; other++)
        if (runtime_infos[other]->launcher)
            choose_for_launcher(agents, other, program);
}

static void prepend(const char *name, const char *word, const char *separator)
{
    CLEANUP(buffer_done) Buffer value = { 0 };
    const char *before = getenv(name);

    buffer_printf(&value, "%s%s%s", word, before ? separator : "", before ?: "");
    if (!value.failed)
        setenv(name, value.data, true);
}

void run_agents_export(const RunAgents *agents, const char *folder)
{
    if (agents->is_go)
        prctl(PR_SET_PTRACER, (unsigned long)agents->reader);
    if (!agents->words[AGENT_NATIVE][0])
        return;
    setenv("MEMMON_RUNTIME_DIR", folder, true);
    setenv(RUN_VARIABLE, "1", true);
    if (!isnan(agents->sample_bytes)) {
        char number[32];

        snprintf(number, sizeof number, "%.0f", agents->sample_bytes);
        setenv("MEMMON_SAMPLE_BYTES", number, true);
    }
    /* The agent asks for the same, but a program with default options of its own overrides that. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ":");
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (agents->words[kind][0])
            prepend(runtime_infos[kind]->variable, agents->words[kind], " ");
}

uint64_t run_agents_sample_bytes(const RunAgents *agents)
{
    return isnan(agents->sample_bytes) ? TABLE_DEFAULT_SAMPLE_BYTES : (uint64_t)agents->sample_bytes;
}

void run_agents_tend(RunAgents *agents, pid_t pid)
{
    bool stays;
    Error error;

    if (!agents->is_go || agents->go_tries++ >= MAX_GO_TRIES)
        return;

    CLEANUP(closep) int fd = proc_open_local(pid);
    go_switch_on(fd, run_agents_sample_bytes(agents), &stays, &error);
    if (stays)
        agents->go_tries = MAX_GO_TRIES;
}
