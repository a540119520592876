#include "helper/operations/inspection.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "procfs/authority.h"
#include "procfs/executable.h"
#include "procfs/maps.h"
#include "procfs/memfd.h"
#include "procfs/tree.h"
#include "runtime/info.h"
#include "wire/attach.h"

enum {
    MAX_TABLES = 4,
};

typedef struct Target {
    int fd;
    Tree tree;
    Inspection *found;
    size_t mappings;
} Target;

static int note_mapping(const MapsLine *mapping, void *context)
{
    const char *name = path_last_component(mapping->name);
    Target *target = context;
    Inspection *found = target->found;

    target->mappings++;
    found->has_table |= maps_line_is_memfd(mapping, TABLE_MEMFD_NAME);
    found->was_attached |= streq(name, "memfd:" ATTACH_MEMFD_NAME);
    if (!maps_line_is_code(mapping))
        return 0;
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        found->agents[kind].is_loaded |= runtime_is_agent_file(kind, name);
    found->agents[runtime_from_file(name)].has_runtime = true;
    found->has_allocator |= library_is_allocator(name);
    found->own_heap = found->own_heap ?: (uint8_t)own_heap_from_file(name);
    return 0;
}

static void read_program(Target *target)
{
    CLEANUP(closep) int fd = proc_executable_open(target->fd);
    Inspection *found = target->found;
    ElfProgram program;

    found->is_program_known = proc_executable_describe(target->fd, fd, &program);
    found->program_kind = program.kind;
    found->program_defines_malloc = program.defines_malloc;
    found->agents[AGENT_GO].has_runtime = program.is_go;
}

static void read_state(const Target *target)
{
    CLEANUP(buffer_done) Buffer status = { 0 };
    ProcStat stat;

    target->found->is_forked = proc_stat_read(target->fd, &stat) == 0 && stat.forked;
    target->found->is_confined = file_read_all_at(target->fd, "status", 1 << 20, &status) < 0 ||
                                 strstr(buffer_text(&status), "\nSeccomp:\t2") ||
                                 strstr(buffer_text(&status), "\nNoNewPrivs:\t1");
}

static Reach reach_of(const Target *target, const Addressee *addressee, const char *path)
{
    struct stat status;

    if (proc_stat_path(target->fd, path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return REACH_NOTHING;
    return status.st_dev == addressee->device && status.st_ino == addressee->inode ? REACH_THIS_DAEMON
                                                                                   : REACH_OTHER_DAEMON;
}

/* The agent takes the first socket that is there. */
static void follow_table(const Target *target, const Addressee *addressee, int fd)
{
    TableSockets sockets;
    TableHeader header;

    if (file_read_exactly(fd, &header, sizeof header, 0) < 0 || header.magic != TABLE_MAGIC ||
        header.agent >= AGENT_KINDS ||
        file_read_exactly(fd, &sockets, sizeof sockets, offsetof(Table, paths)) < 0 ||
        memcmp(sockets.mark, TABLE_SOCKETS_MARK, sizeof sockets.mark) != 0)
        return;

    AgentSigns *signs = &target->found->agents[header.agent];
    for (size_t i = 0; i < TABLE_MAX_SOCKETS && sockets.paths[i][0] && signs->reach <= REACH_NOTHING; i++) {
        memcpy(signs->socket, sockets.paths[i], sizeof signs->socket - 1);
        signs->reach = reach_of(target, addressee, signs->socket);
    }
}

static void follow_tables(const Target *target, const HelperCall *call)
{
    int fds[MAX_TABLES];
    int count = proc_memfds_open(call->procfs_fd, &call->process, TABLE_MEMFD_NAME, fds, MAX_TABLES);

    for (int i = 0; i < count; i++) {
        follow_table(target, call->arguments, fds[i]);
        close(fds[i]);
    }
}

/* A user's own daemon comes before the system's. Whether the agent looks for that one at all depends on
 * XDG_RUNTIME_DIR, so only the system's counts as found. */
static bool finds_daemon(const Target *target, const Addressee *addressee)
{
    char in_run[64], in_tmp[64];
    uid_t uid = target->tree.owner.uid;

    snprintf(in_run, sizeof in_run, "/run/user/%u/memmond/" AGENT_SOCKET_NAME, uid);
    snprintf(in_tmp, sizeof in_tmp, "/tmp/memmond-%u/" AGENT_SOCKET_NAME, uid);
    return reach_of(target, addressee, SYSTEM_RUNTIME_DIRECTORY "/" AGENT_SOCKET_NAME) == REACH_THIS_DAEMON &&
           reach_of(target, addressee, in_run) != REACH_OTHER_DAEMON &&
           reach_of(target, addressee, in_tmp) != REACH_OTHER_DAEMON;
}

/* Without privilege PID 1 is closed to us, and our own view is the best guess at the host's. */
static bool differs_from_host(const Target *target, int procfs_fd, const char *path)
{
    CLEANUP(closep) int init_fd = proc_open_pid(procfs_fd, 1);
    struct stat own, host;

    if (proc_stat_path(init_fd, path, &host) < 0 && stat(path, &host) < 0)
        return false;
    return proc_stat_path(target->fd, path, &own) < 0 || own.st_dev != host.st_dev ||
           own.st_ino != host.st_ino;
}

static void look_around(const Target *target, const HelperCall *call)
{
    Inspection *found = target->found;
    struct stat status;

    found->finds_daemon = finds_daemon(target, call->arguments);
    found->has_own_root = differs_from_host(target, call->procfs_fd, "/");
    found->has_own_tmp = differs_from_host(target, call->procfs_fd, "/tmp");
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        found->agents[kind].is_installed =
            runtime_infos[kind]->library &&
            proc_stat_path(target->fd, runtime_infos[kind]->library, &status) == 0;
}

static int run(HelperCall *call)
{
    CLEANUP(closep) int fd = proc_open(call->procfs_fd, &call->process);
    if (fd < 0)
        return fd;
    CLEANUP(closep) int root_fd = openat(fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return -errno;

    Target target = { fd, { root_fd, owner_from_status(fd, "status") }, .found = call->result };
    int r = proc_maps_visit(fd, note_mapping, &target);
    if (r < 0 || target.mappings == 0)
        return r < 0 ? r : -ESRCH;
    read_program(&target);
    read_state(&target);
    look_around(&target, call);
    if (target.found->has_table)
        follow_tables(&target, call);
    return 0;
}

const HelperOperation inspection_operation = { "inspection", sizeof(Addressee), sizeof(Inspection), run };
