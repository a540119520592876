#include "procfs/authority.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "procfs/scan.h"

/* "         0     100000      65536": the first ID inside, the first outside, and how many. */
bool uid_map_has_root(const char *text, uid_t uid)
{
    uint64_t inside, outside;

    for (const char *line = text; line; line = scan_next_line(line))
        if (scan_number(&line, &inside) && scan_number(&line, &outside) && inside == 0)
            return outside == uid;
    return false;
}

bool proc_is_under_user(int procfs_fd, const ProcIdentity *identity, uid_t uid)
{
    CLEANUP(closep) int fd = proc_open(procfs_fd, identity);
    ProcStatus status;
    char text[4096];

    if (fd < 0 || proc_status_read(fd, &status) < 0)
        return false;
    return status.uid == uid ||
           (file_read_once_at(fd, "uid_map", text, sizeof text) > 0 && uid_map_has_root(text, uid));
}

int proc_open_path(int directory_fd, const char *path)
{
    /* So that a link such as /var/run leads to the process's /run. */
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = path[0] == '/' ? RESOLVE_IN_ROOT : 0 };
    CLEANUP(closep) int start_fd = openat(directory_fd, path[0] == '/' ? "root" : "cwd", O_PATH | O_CLOEXEC);

    if (start_fd < 0)
        return -errno;

    CLEANUP(closep) int fd = (int)syscall(SYS_openat2, start_fd, path, &how, sizeof how);
    /* The call is new in Linux 5.6, some filters refuse it, and a rename anywhere can make it give up. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        fd = openat(start_fd, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
    return fd < 0 ? -errno : TAKE_FD(fd);
}

int proc_stat_path(int directory_fd, const char *path, struct stat *ret)
{
    CLEANUP(closep) int fd = proc_open_path(directory_fd, path);

    return fd < 0 ? fd : fstat(fd, ret) < 0 ? -errno : 0;
}
