#include "collect/visibility.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "procfs/mountinfo.h"
#include "procfs/process.h"

bool procfs_hides_processes(int procfs_fd)
{
    CLEANUP(buffer_done) Buffer mounts = { 0 };
    struct stat status;
    char text[8];
    Mount mount;

    /* Capabilities and the gid= option get past hidepid; trying PID 1 covers them all. */
    if (file_read_once_at(procfs_fd, "1/stat", text, sizeof text) >= 0 || fstat(procfs_fd, &status) < 0 ||
        mountinfo_read(procfs_fd, &mounts) < 0)
        return false;
    for (char *cursor = mounts.data; mountinfo_next(&cursor, &mount);)
        if (mount.device == status.st_dev && options_contain(mount.options, "hidepid"))
            return true;
    return false;
}

bool procfs_is_ours(int procfs_fd)
{
    struct statfs filesystem;
    char self[16] = "";

    return fstatfs(procfs_fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC &&
           readlinkat(procfs_fd, "self", self, sizeof self - 1) > 0 && proc_pid_from_name(self) == getpid();
}
