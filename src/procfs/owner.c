#include "procfs/owner.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum {
    STATUS_MAX_BYTES = 1 << 20
}; /* 65,536 groups fit */

/* Takes the next number from a line such as "Uid:\t1000\t1000\t1000\t1000". */
static bool next_id(char **cursor, uint64_t *ret)
{
    if (!*cursor)
        return false;
    *cursor += strspn(*cursor, " \t");
    return parse_unsigned(strsep(cursor, " \t"), UINT32_MAX, ret) >= 0;
}

Owner owner_of_process(const char *root_path)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%.*sstatus", (int)(path_last_component(root_path) - root_path), root_path);
    return owner_from_status(AT_FDCWD, path);
}

Owner owner_from_status(int directory_fd, const char *path)
{
    CLEANUP(buffer_done) Buffer status = { 0 };
    Owner owner = OWNER_STRANGER;
    uint64_t id;

    if (file_read_all_at(directory_fd, path, STATUS_MAX_BYTES, &status) < 0)
        return owner;

    for (char *text = status.data, *line; (line = strsep(&text, "\n"));) {
        const char *key = strsep(&line, ":");

        if (streq(key, "Uid") && next_id(&line, &id))
            owner.uid = (uid_t)id;
        else if (streq(key, "Gid") || streq(key, "Groups"))
            while (owner.group_count < OWNER_MAX_GROUPS && next_id(&line, &id)) {
                owner.groups[owner.group_count++] = (gid_t)id;
                if (streq(key, "Gid"))
                    break; /* the real one alone: a setgid program lends the others */
            }
    }
    return owner;
}

static bool is_member(const Owner *owner, gid_t gid)
{
    for (size_t i = 0; i < owner->group_count; i++)
        if (owner->groups[i] == gid)
            return true;
    return false;
}

static bool has_access_list(int fd)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

/* Asking the kernel would take CAP_SETUID, a far larger privilege than reading. */
bool owner_may(const Owner *owner, int fd, mode_t permission)
{
    struct stat status;

    if (owner->uid == 0)
        return true;
    if (fstat(fd, &status) < 0)
        return false;
    if (status.st_uid == owner->uid)
        return status.st_mode & (permission << 6);
    /* An access list may deny what the mode seems to grant. */
    return (status.st_mode & (is_member(owner, status.st_gid) ? permission << 3 : permission)) &&
           !has_access_list(fd);
}
