#include "collect/visibility.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "procfs/mountinfo.h"
#include "procfs/process.h"

Hidepid procfs_hidepid(int procfs_fd)
{
    CLEANUP(buffer_done) Buffer mounts = { 0 };
    struct stat status;
    Mount mount;

    if (fstat(procfs_fd, &status) == 0 && mountinfo_read(procfs_fd, &mounts) >= 0)
        for (char *cursor = mounts.data; mountinfo_next(&cursor, &mount);)
            if (mount.device == status.st_dev)
                return hidepid_parse_options(mount.options);
    return (Hidepid){ 0 };
}

bool procfs_hides_processes(int procfs_fd)
{
    char text[8];

    /* The gid= option gets past hidepid, which trying PID 1 shows. */
    return file_read_once_at(procfs_fd, "1/stat", text, sizeof text) < 0 && procfs_hidepid(procfs_fd).on;
}

bool procfs_is_ours(int procfs_fd)
{
    struct statfs filesystem;
    char self[16] = "";

    return fstatfs(procfs_fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC &&
           readlinkat(procfs_fd, "self", self, sizeof self - 1) > 0 && proc_pid_from_name(self) == getpid();
}

bool procfs_is_overlaid(int procfs_fd)
{
    CLEANUP(buffer_done) Buffer mounts = { 0 };
    Mount mount;

    if (mountinfo_read(procfs_fd, &mounts) < 0)
        return true;
    for (char *cursor = mounts.data; mountinfo_next(&cursor, &mount);)
        if (skip_prefix(mount.point, "/proc/") && !path_below(mount.point, "/proc/sys"))
            return true;
    return false;
}
