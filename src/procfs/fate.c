#include "procfs/fate.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "procfs/scan.h"

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU

/* "ShdPnd:\t0000000000000100". A few machines have 128 signals, so only the end is read. */
bool proc_status_shows_kill(const char *text)
{
    const char *mask = scan_find_line(text, "ShdPnd:\t");
    size_t digits = mask ? strspn(mask, "0123456789abcdef") : 0;

    return digits >= 8 && strtoul(mask + digits - 8, NULL, 16) & 1UL << (SIGKILL - 1);
}

Fate proc_fate(int procfs_fd, pid_t pid, uint64_t start_ticks, char ret_comm[COMM_SIZE])
{
    char text[4096];
    ProcStat stat = { 0 };
    CLEANUP(closep) int fd = proc_open_pid(procfs_fd, pid);

    int r = fd < 0 ? fd : proc_stat_read(fd, &stat);
    if (r == 0 && start_ticks != ANY_START && stat.start_ticks != start_ticks)
        return FATE_GONE;
    if (r == 0)
        r = (int)file_read_once_at(fd, "status", text, sizeof text);
    if (r < 0)
        return procfs_gone(r) ? FATE_GONE : FATE_SPARED;
    if (ret_comm)
        memcpy(ret_comm, stat.comm, COMM_SIZE);
    if (proc_status_shows_kill(text))
        return FATE_KILLED;
    /* While it is being reaped it shows no threads, and no signals. */
    return scan_value(text, "Threads:") == 0 ? FATE_GONE : FATE_SPARED;
}

/* The score falls to 0 when the last thread lets go of the memory. */
bool proc_still_has_memory(int procfs_fd, pid_t pid)
{
    char text[32];
    CLEANUP(closep) int fd = proc_open_pid(procfs_fd, pid);

    return fd >= 0 && file_read_once_at(fd, "oom_score", text, sizeof text) > 0 && text[0] != '0';
}

bool procfs_is_of_host(int procfs_fd)
{
    struct statfs filesystem;
    struct stat own;
    ProcStat second;

    if (fstatfs(procfs_fd, &filesystem) < 0 || filesystem.f_type != PROC_SUPER_MAGIC)
        return false;
    if (fstatat(procfs_fd, "self/ns/pid", &own, 0) == 0 && own.st_ino == FIRST_PID_NAMESPACE_INODE)
        return true;

    /* A container may have the host's mounted, and only that shows the kernel's threads. */
    CLEANUP(closep) int fd = proc_open_pid(procfs_fd, 2);
    return fd >= 0 && proc_stat_read(fd, &second) == 0 && second.kernel_thread;
}
