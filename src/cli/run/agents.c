#include "cli/run/agents.h"

#include <stdio.h>
#include <sys/auxv.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/run/program.h"
#include "cli/run/trial.h"

/* See src/agent/preload.mk. */
#define PRELOAD_FOLDER "libmemmon-preload"

/* `separators` are what the variable that takes the path has no way to quote. */
static int find_agent(const char *name, const char *separators, char ret[static PATH_MAX], Error *error)
{
    if (!product_find(name, LIBDIR, ret))
        return error_set(error, -ENOENT, "%s is not in " LIBDIR, name);
    if (strpbrk(ret, separators))
        return error_set(error, -EINVAL, "the path of an agent may have none of \"%s\", and is %.300s",
                         separators, ret);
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
    int r = find_agent("libmemmon.so", " :$", path, &agents->obstacle);

    if (r < 0 || (r = trial_native_agent(path, &agents->obstacle)) < 0)
        return r;
    prefer_path_by_platform(path);
    memcpy(agents->preload, path, sizeof path);
    return 0;
}

static bool is_foreign(ProgramKind kind)
{
    return kind == PROGRAM_OTHER_PROCESSOR || kind == PROGRAM_OTHER_LIBC;
}

/* A JVM that cannot load an agent does not start. These are the ones that a script would pick. */
static int check_usual_jvms(Error *error)
{
    const char *home = getenv("JAVA_HOME");
    char launcher[PATH_MAX];

    snprintf(launcher, sizeof launcher, "%s/bin/java", home ?: "/usr");
    if (is_foreign(program_classify("java")) || (home && is_foreign(program_classify(launcher))))
        return error_set(error, -ENOTSUP, "java is for another architecture or C library than the JVM agent");
    return 0;
}

static void choose_jvm(RunAgents *agents, const char *program)
{
    bool is_java = streq(basename(program), "java");
    char path[PATH_MAX];
    Error error;

    int r = find_agent("libmemmon-jvm.so", " =$'\"", path, &error);
    snprintf(agents->jvm_option, sizeof agents->jvm_option, "-agentpath:%s", path);
    if (r == 0)
        r = is_java ? trial_jvm_agent(program, agents->jvm_option, &error) : check_usual_jvms(&error);
    if (r == 0)
        return;
    agents->jvm_option[0] = '\0';
    if (is_java || r != -ENOENT)
        log_warning("there will be no Java stacks, because %s", error.message);
}

/* A static or setuid program ignores the variables, and what it starts may still use them. */
void run_agents_choose(RunAgents *agents, const char *program)
{
    ProgramKind kind = program_classify(program);

    if (kind != PROGRAM_ORDINARY)
        error_set(&agents->obstacle, 0, "%s", program_obstacle(kind));
    if (!is_foreign(kind) && kind != PROGRAM_SANITIZED && choose_native(agents) == 0)
        choose_jvm(agents, program);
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
    if (!agents->preload[0])
        return;
    setenv("MEMMON_RUNTIME_DIR", folder, true);
    prepend("LD_PRELOAD", agents->preload, " ");
    /* The agent asks for the same, but a program with default options of its own overrides that. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ":");
    if (agents->jvm_option[0])
        prepend("JAVA_TOOL_OPTIONS", agents->jvm_option, " ");
}
