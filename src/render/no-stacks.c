#include "render/no-stacks.h"

#include <stdio.h>

#include "base/paths.h"
#include "base/text.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

static bool has_runtime(const Diagnosis *diagnosis, AgentKind kind)
{
    return process_runtime(diagnosis->process) == kind ||
           (diagnosis->inspection && diagnosis->inspection->agents[kind].has_runtime);
}

AgentKind diagnosis_runtime(const Diagnosis *diagnosis)
{
    for (AgentKind kind = AGENT_NATIVE + 1; kind < AGENT_KINDS; kind++)
        if (diagnosis->kinds == 1U << kind || (diagnosis->kinds & 1U << kind && has_runtime(diagnosis, kind)))
            return runtime_infos[kind]->agent;
    return AGENT_NATIVE;
}

static const Workload *workload_of(const Process *process)
{
    static const Workload none;

    return process->placement ? &process->placement->workload : &none;
}

static bool is_in_container(const Diagnosis *diagnosis)
{
    return diagnosis->inspection ? diagnosis->inspection->has_own_root
                                 : workload_of(diagnosis->process)->container_id[0] != '\0';
}

static bool finds_daemon(const Diagnosis *diagnosis)
{
    return diagnosis->inspection
               ? diagnosis->inspection->finds_daemon
               : streq(diagnosis->folder, SYSTEM_RUNTIME_DIRECTORY) && !is_in_container(diagnosis);
}

/* Returns the folder that the agent must be told, or NULL. */
static const char *advise_on_mounts(Buffer *text, const Diagnosis *diagnosis, AgentKind kind)
{
    const Inspection *inspection = diagnosis->inspection;
    bool is_apart = is_in_container(diagnosis) ||
                    (inspection && inspection->has_own_tmp && path_below(diagnosis->folder, "/tmp"));
    bool lacks_socket = is_apart && !finds_daemon(diagnosis);
    bool lacks_library = is_in_container(diagnosis) && !(inspection && inspection->agents[kind].is_installed);

    if (lacks_socket || lacks_library)
        buffer_printf(text, " For a restart with the agent, its %s needs ",
                      is_in_container(diagnosis) ? "container" : "mount namespace");
    if (lacks_socket)
        buffer_printf(text,
                      "%s/" AGENT_SOCKET_FOLDER " mounted at " SYSTEM_RUNTIME_DIRECTORY
                      "/" AGENT_SOCKET_FOLDER "%s",
                      diagnosis->folder, lacks_library ? ", and " : ".");
    if (lacks_library)
        buffer_append_text(text, "the agent's library.");
    return lacks_socket || finds_daemon(diagnosis) ? NULL : diagnosis->folder;
}

static void write_start(Buffer *text, const Diagnosis *diagnosis, const RuntimeInfo *info, const char *folder)
{
    const char *ending = strrchr(process_unit(diagnosis->process), '.');

    if (!info->launcher && !is_in_container(diagnosis) && ending && streq(ending, ".service"))
        buffer_append_text(text, " For a service, variables go in Environment= with systemctl edit.");
    buffer_append_text(text, info->needs_restart ? " To get stacks, start it" COMMAND_INTRO
                                                 : " To see all that it allocates, start it as: ");
    if (folder && !info->folder_option) {
        buffer_append_text(text, "MEMMON_RUNTIME_DIR=");
        buffer_append_shell_word(text, folder);
        buffer_append_text(text, " ");
        folder = NULL;
    }
    if (info->launcher) {
        buffer_printf(text, "%s %s", info->launcher, info->prefix);
        buffer_append_shell_word(text,
                                 is_in_container(diagnosis) ? info->library : runtime_find_library(info));
        buffer_append_text(text, folder ? info->folder_option : "");
        buffer_append_shell_word(text, folder ?: "");
        buffer_append_text(text, " ARGUMENTS");
        return;
    }
    buffer_printf(text, "%s=%s", info->variable, info->prefix);
    buffer_append_shell_word(text, is_in_container(diagnosis) ? info->library : runtime_find_library(info));
    if (diagnosis->inspection && diagnosis->inspection->has_allocator)
        buffer_append_text(text, ":$LD_PRELOAD");
    buffer_append_text(text, " PROGRAM");
}

void no_stacks_advise(Buffer *text, const Diagnosis *diagnosis, AgentKind kind)
{
    const RuntimeInfo *info = runtime_infos[kind];
    AgentKind own = runtime_infos[process_runtime(diagnosis->process)]->agent;

    if (!diagnosis->folder)
        return;
    if (!diagnosis->folder[0]) {
        buffer_append_text(text, " No agent can find this daemon, which lacks " AGENT_SOCKET_NAME
                                 ". Look for the cause" COMMAND_INTRO "memmon doctor");
        return;
    }
    if (info->library)
        write_start(text, diagnosis, info, advise_on_mounts(text, diagnosis, kind));
    if (!info->needs_restart)
        buffer_printf(text, "%s stacks now" COMMAND_INTRO "memmon attach %s%d",
                      info->library ? ". Or get" : " Get",
                      kind == AGENT_NATIVE && own != kind ? "--agent native " : "", diagnosis->process->pid);
}

static void explain_unseen(Buffer *text, const Diagnosis *diagnosis, AgentKind kind)
{
    buffer_printf(text, "has no stacks: no %s agent has reached this daemon from it, and %s.",
                  runtime_infos[kind]->title,
                  diagnosis->error == -EPERM        ? "only its owner may see why"
                  : procfs_denied(diagnosis->error) ? "without memmond-helper the daemon cannot see why"
                                                    : "its mappings could not be read to see why");
    if (kind == AGENT_NATIVE)
        buffer_append_text(text, " That agent does not suit static programs.");
    no_stacks_advise(text, diagnosis, kind);
}

static void explain_unconnected(Buffer *text, const Diagnosis *diagnosis, AgentKind kind)
{
    const AgentSigns *signs = &diagnosis->inspection->agents[kind];
    const RuntimeInfo *info = runtime_infos[kind];
    char socket[sizeof signs->socket];

    text_make_printable(socket, sizeof socket, signs->socket);
    buffer_printf(text, "has the %s agent loaded, but that ", info->title);
    if (signs->reach == REACH_OTHER_DAEMON)
        buffer_printf(text, "looks for another daemon, at %s.", socket);
    else if (signs->reach == REACH_NOTHING)
        buffer_printf(text, "looks for a daemon at %s, where there is none.", socket);
    else if (signs->reach == REACH_THIS_DAEMON)
        buffer_append_text(
            text,
            "is detached, or has not reached this daemon. If the daemon has refused it, its log says why.");
    else
        buffer_printf(text, "has not reached this daemon. %s", info->connects);
    no_stacks_advise(text, diagnosis, kind);
}

static void explain_no_table(Buffer *text, const Diagnosis *diagnosis, AgentKind kind)
{
    const Inspection *inspection = diagnosis->inspection;
    pid_t pid = diagnosis->process->pid;

    buffer_printf(text, "has the %s agent loaded, but ", runtime_infos[kind]->title);
    if (inspection->is_forked) {
        buffer_printf(
            text,
            "was forked without a profile, as under MEMMON_FORK=0%s or from a parent that has none. "
            "Start its parent without that setting%s. Or get stacks now" COMMAND_INTRO "memmon attach %d",
            inspection->is_confined ? ", under its parent's seccomp filter," : "",
            inspection->is_confined ? ", and have it fork before it confines itself" : "", pid);
        return;
    }
    buffer_printf(
        text,
        "that has made no table. It needs memfd_create, a file size limit of 16 MiB and 3 MiB of free "
        "address space%s. Lift what is in the way and restart it; look" COMMAND_INTRO
        "grep -E 'Seccomp:|file size|data size|address space' /proc/%d/status /proc/%d/limits",
        inspection->is_confined ? ", and stays out of a program that is started under a seccomp filter "
                                  "by another that had the agent"
                                : "",
        pid, pid);
}

/* Returns whether there is one. */
static bool explain_obstacle(Buffer *text, const Inspection *inspection, pid_t pid)
{
    if (inspection->agents[AGENT_GO].has_runtime)
        buffer_printf(
            text,
            "is a Go program, whose heap the native agent cannot see. Ask for Go's own profile" COMMAND_INTRO
            "memmon heap %d",
            pid);
    else if (inspection->program_kind == PROGRAM_OTHER_LIBC)
        buffer_printf(text,
                      "has no stacks. It does not use glibc, and the agent for musl is " MUSL_AGENT_FILE
                      ". Preload that, or get stacks now" COMMAND_INTRO "memmon attach %d",
                      pid);
    else if (inspection->program_kind != PROGRAM_ORDINARY)
        buffer_printf(text, "has no stacks: %s. %s", program_obstacle(inspection->program_kind),
                      program_remedy(inspection->program_kind));
    else if (inspection->program_defines_malloc)
        buffer_append_text(text, "has no stacks: " LINKED_ALLOCATOR);
    else
        return false;
    return true;
}

void no_stacks_explain(Buffer *text, const Diagnosis *diagnosis)
{
    const Inspection *inspection = diagnosis->inspection;
    AgentKind kind = diagnosis_runtime(diagnosis);
    const RuntimeInfo *info = runtime_infos[kind];

    if (!info->library && has_runtime(diagnosis, kind)) {
        buffer_printf(text, "is a %s program, and has no stacks. %s", info->title,
                      runtime_problem(kind, diagnosis->process) ?: "Its profile has not been read.");
        no_stacks_advise(text, diagnosis, kind);
    } else if (!inspection) {
        explain_unseen(text, diagnosis, kind);
    } else if (kind != AGENT_NATIVE && !has_runtime(diagnosis, kind)) {
        buffer_printf(text, "is not a %s process, so it has no such agent.", info->title);
    } else if (kind == AGENT_NATIVE && explain_obstacle(text, inspection, diagnosis->process->pid)) {
        return;
    } else if (inspection->agents[kind].is_loaded &&
               (kind != AGENT_NATIVE || inspection->has_table || !inspection->was_attached)) {
        (inspection->has_table ? explain_unconnected : explain_no_table)(text, diagnosis, kind);
    } else {
        if (kind == AGENT_NATIVE)
            buffer_printf(text, "has no %sagent.", diagnosis->process->agents ? "native " : "");
        else if (info->needs_restart)
            buffer_printf(text, "is a %s process, and no %s agent has reached this daemon from it.",
                          info->title, info->title);
        else
            buffer_printf(text, "is a %s, and has no %s agent.", info->title, info->title);
        if (kind == AGENT_NATIVE && inspection->own_heap)
            buffer_printf(
                text,
                " %s keeps its objects in a heap of its own. %s The agent shows what comes from malloc.",
                own_heaps[inspection->own_heap].title, own_heaps[inspection->own_heap].remedy);
        if (kind == AGENT_NATIVE && !inspection->is_program_known)
            buffer_append_text(text,
                               " Its program could not be read, and one that is static cannot have any.");
        no_stacks_advise(text, diagnosis, kind);
    }
}
