#include "procfs/authority.h"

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
