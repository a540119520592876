#include "cli/run/tree.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "procfs/slow.h"

/* As in the daemon: less shared memory is left out, and a smaller process is counted in full. */
#define MIN_SHARED_BYTES (4 * MIB)
#define MIN_SHARER_BYTES MIB

enum {
    MAX_CHILDREN_BYTES = 1 << 20
};

typedef struct Search {
    Members *members;
    pid_t parent;
    pid_t stranger;
    int tasks_fd;
} Search;

static double shared_bytes(const ProcStatus *status)
{
    return status->shmem_bytes >= MIN_SHARED_BYTES ? status->shmem_bytes : 0;
}

/* NAN once it has let go of its memory. */
static double whole_bytes(const ProcStatus *status)
{
    return status->anon_bytes + status->swap_bytes + shared_bytes(status);
}

double member_uncounted_bytes(const Member *member)
{
    return member->status.file_bytes + member->status.shmem_bytes - shared_bytes(&member->status);
}

const Member *members_find(const Members *members, pid_t pid)
{
    for (size_t i = 0; i < members->count; i++)
        if (members->items[i].pid == pid)
            return &members->items[i];
    return NULL;
}

static int add_children_of_thread(const struct dirent64 *entry, void *context)
{
    Search *search = context;
    Members *members = search->members;
    CLEANUP(buffer_done) Buffer list = { 0 };
    char path[sizeof entry->d_name + sizeof "/children"];

    snprintf(path, sizeof path, "%s/children", entry->d_name);
    if (file_read_all_at(search->tasks_fd, path, MAX_CHILDREN_BYTES, &list) < 0)
        return 0;

    char *next = list.data;
    for (pid_t pid; next && (pid = (pid_t)strtol(next, &next, 10)) > 0;) {
        if (pid == search->stranger || members_find(members, pid))
            continue;
        if (array_reserve(&members->items, &members->capacity, members->count + 1, sizeof(Member)) < 0)
            return -ENOMEM;
        members->items[members->count++] =
            (Member){ pid, search->parent, .starter = proc_pid_from_name(entry->d_name) };
    }
    return 0;
}

static int add_children(Members *members, pid_t parent, pid_t stranger)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/task", parent);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = fd < 0 ? -errno
                   : directory_list(fd, add_children_of_thread, &(Search){ members, parent, stranger, fd });

    return procfs_gone(r) || procfs_denied(r) ? 0 : r;
}

/* Returns a descriptor for the folder of a thread that has the process's memory. */
static int open_member(const Member *member, ProcStatus *ret_status)
{
    CLEANUP(closep) int fd = proc_open_local(member->pid);

    if (fd < 0 || proc_status_read(fd, ret_status) < 0)
        return -ESRCH;
    if (!isnan(ret_status->anon_bytes))
        return TAKE_FD(fd);

    pid_t thread = proc_find_live_thread(fd);
    CLEANUP(closep) int thread_fd = thread > 0 ? proc_open_thread(fd, thread) : -ESRCH;
    return thread_fd >= 0 && proc_status_read(thread_fd, ret_status) == 0 && !isnan(ret_status->anon_bytes)
               ? TAKE_FD(thread_fd)
               : -ESRCH;
}

/* After vfork(), a child shows its parent's very memory, while the thread that made it cannot be woken. */
static bool borrows_memory(const Members *members, const Member *member)
{
    const Member *parent = member->stat.forked ? members_find(members, member->parent) : NULL;
    char path[64], text[512];

    if (!parent ||
        fabs(parent->status.file_bytes - member->status.file_bytes) > parent->status.file_bytes / 16)
        return false;
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", member->parent, member->starter);
    return file_read_once_at(AT_FDCWD, path, text, sizeof text) > 0 && strstr(text, "\nState:\tD");
}

static void read_member(const Members *members, Member *member)
{
    CLEANUP(closep) int fd = open_member(member, &member->status);

    member->bytes = fd >= 0 && proc_stat_read(fd, &member->stat) == 0 && !borrows_memory(members, member)
                        ? whole_bytes(&member->status)
                        : NAN;
}

static bool may_share(const Members *members)
{
    size_t sharers = 0, mappers = 0;
    bool has_fork = false;

    for (const Member *member = members->items; member < members->items + members->count; member++)
        if (member->bytes >= MIN_SHARER_BYTES) {
            sharers++;
            mappers += shared_bytes(&member->status) > 0;
            has_fork |= member->stat.forked;
        }
    return mappers > 1 || (has_fork && sharers > 1);
}

/* A process whose pages may not be read stays counted in full. */
static void read_share(Member *member)
{
    ProcStatus status;
    ProcRollup rollup;
    CLEANUP(closep) int fd = open_member(member, &status);

    if (fd >= 0 && proc_rollup_read(fd, &rollup) == 0)
        member->bytes = isnan(rollup.pss_anon_bytes)
                            ? fmin(rollup.pss_bytes + rollup.swap_pss_bytes, whole_bytes(&status))
                            : rollup.pss_anon_bytes + rollup.swap_pss_bytes +
                                  fmin(rollup.pss_shmem_bytes, shared_bytes(&status));
}

/* Members are read one after another. What one has let go of meanwhile may have been counted for a later. */
static void confirm(Member *member)
{
    ProcStatus status;
    CLEANUP(closep) int fd = open_member(member, &status);

    member->bytes = fd < 0 ? NAN : fmin(member->bytes, whole_bytes(&status));
}

int members_read(Members *members, pid_t stranger)
{
    size_t kept = 0;

    members->count = 0;
    members->bytes = 0;

    int r = add_children(members, getpid(), stranger);
    for (size_t i = 0; r == 0 && i < members->count; i++) {
        read_member(members, &members->items[i]);
        r = add_children(members, members->items[i].pid, stranger);
    }
    for (size_t i = 0, count = may_share(members) ? members->count : 0; i < count; i++)
        if (members->items[i].bytes >= MIN_SHARER_BYTES)
            read_share(&members->items[i]);
    for (size_t i = 0; i < members->count; i++) {
        Member *member = &members->items[i];

        if (members->count > 1 && !isnan(member->bytes))
            confirm(member);
        if (!isnan(member->bytes)) {
            members->bytes += member->bytes;
            members->items[kept++] = *member;
        }
    }
    members->count = kept;
    return r;
}
