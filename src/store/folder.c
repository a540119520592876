#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/macros.h"

/* "/var/lib/memmond", or after its removal "/var/lib/memmond (deleted)". */
static void locate(int fd, char ret[static PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, ret, PATH_MAX - 1);
    ret[MAX(length, 0)] = '\0';
}

void folder_adopt(Folder *folder, int fd)
{
    folder->fd = fd;
    folder->generation++;
    locate(fd, folder->location);
}

int folder_open(Folder *folder, int parent_fd, const char *path)
{
    if ((folder->fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return -errno;
    folder_adopt(folder, folder->fd);
    return 0;
}

void folder_close(Folder *folder)
{
    closep(&folder->fd);
}

bool folder_is_lost(const Folder *folder)
{
    char location[PATH_MAX];

    if (!folder_is_open(folder) || !folder->location[0])
        return false;
    locate(folder->fd, location);
    return location[0] && !streq(location, folder->location);
}
