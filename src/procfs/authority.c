#include "procfs/authority.h"

#include "base/file.h"
#include "procfs/scan.h"

/* "         0     100000      65536": the first ID inside, the first outside, and how many. */
static bool is_namespace_root(int directory_fd, uid_t uid)
{
    char text[4096];
    uint64_t inside, outside;

    if (file_read_once_at(directory_fd, "uid_map", text, sizeof text) <= 0)
        return false;
    for (const char *line = text; line; line = scan_next_line(line))
        if (scan_number(&line, &inside) && scan_number(&line, &outside) && inside == 0)
            return outside == uid;
    return false;
}

bool proc_is_under_user(int procfs_fd, const ProcIdentity *identity, uid_t uid)
{
    CLEANUP(closep) int fd = proc_open(procfs_fd, identity);
    ProcStatus status;

    return fd >= 0 && proc_status_read(fd, &status) == 0 && (status.uid == uid || is_namespace_root(fd, uid));
}
