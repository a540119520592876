#include "cli/attach/target.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "procfs/executable.h"
#include "procfs/maps.h"
#include "wire/table.h"

enum {
    STATUS_BYTES = 16 << 10,

    /* Another memmon may be just leaving it. */
    TRACER_PATIENCE_MILLISECONDS = 300,

    SECCOMP_STRICT = 1,
};

typedef struct Listing {
    Target *target;
    uint64_t base; /* of the file that began last */
    uint64_t inode;
} Listing;

typedef struct ThreadListing {
    ThreadVisitor *visit;
    void *context;
} ThreadListing;

typedef struct ThreadCheck {
    Target *target;
    Error *error;
} ThreadCheck;

void target_done(Target *target)
{
    closep(&target->fd);
    closep(&target->memory_fd);
    free(target->libraries);
}

static const char *status_value(const char *status, const char *key)
{
    char start[64];

    snprintf(start, sizeof start, "\n%s:\t", key);

    const char *line = strstr(status, start);
    return line ? line + strlen(start) : "";
}

uint64_t status_number(const char *status, const char *key, int base)
{
    const char *value = status_value(status, key), *tab = memrchr(value, '\t', strcspn(value, "\n"));

    return strtoull(tab ?: value, NULL, base);
}

void target_read_thread_file(const Target *target, pid_t thread, const char *name, char *text, size_t size)
{
    char path[64];

    snprintf(path, sizeof path, "task/%d/%s", thread, name);
    if (file_read_once_at(target->fd, path, text, size) < 0)
        text[0] = '\0';
}

static int visit_entry(const struct dirent64 *entry, void *context)
{
    const ThreadListing *listing = context;

    return listing->visit((pid_t)strtol(entry->d_name, NULL, 10), listing->context);
}

int target_visit_threads(const Target *target, ThreadVisitor *visit, void *context)
{
    CLEANUP(closep) int fd = openat(target->fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : directory_list(fd, visit_entry, &(ThreadListing){ visit, context });
}

static int check_thread(pid_t thread, void *context)
{
    const ThreadCheck *check = context;
    char status[STATUS_BYTES];
    uint64_t tracer;

    for (int waited = 0;; waited++) {
        target_read_thread_file(check->target, thread, "status", status, sizeof status);
        if ((tracer = status_number(status, "TracerPid", 10)) == 0 || waited == TRACER_PATIENCE_MILLISECONDS)
            break;
        usleep(1000);
    }
    if (tracer != 0)
        return error_set(check->error, -EBUSY, "process %d is tracing it, as a debugger does", (int)tracer);
    if (status_value(status, "State")[0] == 'T')
        return error_set(check->error, -EBUSY, "it is stopped; let it go on first, with kill -CONT %d",
                         check->target->pid);
    if (status_number(status, "Seccomp", 10) == SECCOMP_STRICT)
        return error_set(check->error, -EPERM, "it is in seccomp's strict mode, which would kill it");

    /* Before Linux 5.9 the kernel does not say how many there are. */
    unsigned filters = status_number(status, "Seccomp", 10) == 0
                           ? 0
                           : (unsigned)MAX(status_number(status, "Seccomp_filters", 10), 1);
    if (thread == check->target->pid)
        check->target->filters = filters;
    else if (status[0] && filters != check->target->filters)
        return error_set(check->error, -EPERM,
                         "its threads have different seccomp filters, and one of them might kill it");
    return 0;
}

static int read_status(Target *target, Error *error)
{
    char status[STATUS_BYTES];

    if (file_read_once_at(target->fd, "status", status, sizeof status) < 0 ||
        proc_stat_read(target->fd, &target->stat) < 0)
        return error_set(error, -ESRCH, "it has ended");
    if ((pid_t)status_number(status, "Tgid", 10) != target->pid)
        return error_set(error, -ESRCH, "that is a thread of process %d",
                         (int)status_number(status, "Tgid", 10));
    if (target->stat.kernel_thread)
        return error_set(error, -ESRCH, "it is a thread of the kernel");
    if (status_value(status, "State")[0] == 'Z')
        return error_set(error, -ESRCH, "it has ended, or its main thread has");

    target->own_pid = (pid_t)status_number(status, "NSpid", 10) ?: target->pid;
    target->uid = (uid_t)status_number(status, "Uid", 10);
    target->gid = (gid_t)status_number(status, "Gid", 10);
    target->caught_signals = status_number(status, "SigCgt", 16);
    return target_visit_threads(target, check_thread, &(ThreadCheck){ target, error });
}

static int add_library(const MapsLine *line, void *context)
{
    Listing *listing = context;
    Target *target = listing->target;

    if (line->offset == 0 && line->inode != 0) {
        listing->base = line->start;
        listing->inode = line->inode;
    }
    if (!maps_line_is_code(line) || line->inode != listing->inode)
        return 0;
    if (array_reserve(&target->libraries, &target->library_capacity, target->library_count + 1,
                      sizeof(Library)) < 0)
        return -ENOMEM;

    Library *library = &target->libraries[target->library_count++];
    *library = (Library){ listing->base, line->start, .code_end = line->end };
    snprintf(library->name, sizeof library->name, "%s", path_last_component(line->name));
    return 0;
}

static int read_program(Target *target, Error *error)
{
    CLEANUP(closep) int fd = openat(target->fd, "exe", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    proc_executable_describe(target->fd, fd, &target->program);
    if (target->program.kind != PROGRAM_OTHER_PROCESSOR)
        target->loader = proc_start_value(target->fd, AT_BASE);

    bool is_set_id = target->program.kind == PROGRAM_SET_ID ||
                     (fstat(fd, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID));
    if (is_set_id)
        return error_set(
            error, -ENOEXEC,
            "the program is setuid or setgid or has file capabilities, and no agent goes into those. %s",
            program_remedy(PROGRAM_SET_ID));
    return 0;
}

static int check_file_size_limit(const Target *target, Error *error)
{
    struct rlimit limit;

    if (prlimit(target->pid, RLIMIT_FSIZE, NULL, &limit) == 0 && limit.rlim_cur < sizeof(NamedTable))
        return error_set(error, -EFBIG,
                         "its limit on the size of files is too small for the agent's table; raise it with "
                         "prlimit --pid %d --fsize=16777216",
                         target->pid);
    return 0;
}

int target_open(pid_t pid, Target *target, Error *error)
{
    CLEANUP(closep) int procfs_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);

    target->pid = pid;
    if ((target->fd = proc_open_pid(procfs_fd, pid)) < 0)
        return error_set(error, -ESRCH, "there is no such process");

    int r = read_status(target, error);
    if (r < 0)
        return r;
    if ((r = proc_maps_visit(target->fd, add_library, &(Listing){ .target = target })) < 0)
        return r == -EACCES || r == -EPERM
                   ? error_set(error, -EACCES, "it is not yours to look into; try again as root")
                   : error_set(error, -ESRCH, "its mappings cannot be read: %s", strerror(-r));
    return (r = read_program(target, error)) < 0 ? r : check_file_size_limit(target, error);
}

int target_open_memory(Target *target, Error *error)
{
    char scope[8] = "0";

    if (target->memory_fd >= 0 || (target->memory_fd = openat(target->fd, "mem", O_RDWR | O_CLOEXEC)) >= 0)
        return 0;

    int r = -errno;
    file_read_once_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (scope[0] == '3')
        return error_set(error, -EPERM,
                         "kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot");
    if (scope[0] != '0' && geteuid() != 0)
        return error_set(error, -EACCES,
                         "kernel.yama.ptrace_scope is %c, so this takes root; try again as root", scope[0]);
    return error_set(error, -EPERM, "the kernel does not let you trace it, which takes %s (%s)",
                     geteuid() == 0 ? "CAP_SYS_PTRACE" : "root", strerror(-r));
}

bool target_read(const Target *target, uint64_t address, void *ret, size_t size)
{
    return address <= INT64_MAX && pread(target->memory_fd, ret, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const Target *target, uint64_t address, const void *data, size_t size)
{
    return address <= INT64_MAX && pwrite(target->memory_fd, data, size, (off_t)address) == (ssize_t)size;
}

const Library *target_find_code(const Target *target, uint64_t address)
{
    for (size_t i = 0; i < target->library_count; i++)
        if (address >= target->libraries[i].code_start && address < target->libraries[i].code_end)
            return &target->libraries[i];
    return NULL;
}

/* Of two copies, the one that was loaded first lies higher. */
const Library *target_find_library(const Target *target, const char *prefix)
{
    for (size_t i = target->library_count; i > 0; i--)
        if (skip_prefix(target->libraries[i - 1].name, prefix))
            return &target->libraries[i - 1];
    return NULL;
}

const Library *target_find_agent(const Target *target, AgentKind kind)
{
    for (size_t i = target->library_count; i > 0; i--)
        if (runtime_is_agent_file(kind, target->libraries[i - 1].name))
            return &target->libraries[i - 1];
    return NULL;
}

/* A JVM comes first, even in another runtime's process. */
AgentKind target_runtime(const Target *target)
{
    for (AgentKind kind = AGENT_NATIVE + 1; kind < AGENT_KINDS; kind++)
        for (size_t i = 0; i < target->library_count; i++)
            if (runtime_from_file(target->libraries[i].name) == kind)
                return runtime_infos[kind]->agent;
    return target->program.is_go ? AGENT_GO : AGENT_NATIVE;
}
