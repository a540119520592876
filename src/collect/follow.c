#include "collect/follow.h"

#include "model/process.h"

/* Of ancestors that no poll has seen yet. */
enum {
    MAX_UNSEEN_ANCESTORS = 64
};

/* 0 if it cannot be read. */
static pid_t parent_of(int procfs_fd, pid_t pid)
{
    ProcStat stat = { 0 };
    CLEANUP(closep) int fd = proc_open_pid(procfs_fd, pid);

    return fd >= 0 && proc_stat_read(fd, &stat) == 0 ? stat.parent : 0;
}

bool follow_includes(const CollectContext *context, pid_t pid, pid_t parent)
{
    pid_t root = context->model->settings->policies.root_pid;

    if (root == 0)
        return true;
    /* The daemon, and whatever started it, may be descendants too. */
    for (int i = 0;
         i < MAX_UNSEEN_ANCESTORS && parent > 0 && pid != getpid() && pid != getppid() && pid != root; i++) {
        if (parent == root || process_find(context->model, parent))
            return true;
        pid = parent;
        parent = parent_of(context->procfs_fd, pid);
    }
    return false;
}
