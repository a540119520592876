#include "daemon/path-walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/macros.h"

enum {
    MAX_LINKS = 40
};

typedef struct Walk {
    uid_t user;
    int links;
} Walk;

static int walk_from(Walk *walk, int start_fd, const char *path, mode_t folder_mode);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_LINKS bounds it */
static int step(Walk *walk, int folder_fd, const char *name)
{
    CLEANUP(closep) int fd = openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status, folder;
    struct statfs filesystem;
    char target[PATH_MAX] = "";

    if (fd < 0 || fstat(fd, &status) < 0 || fstat(folder_fd, &folder) < 0)
        return -errno;

    bool in_users_folder = walk->user != 0 && folder.st_uid == walk->user;
    if (!S_ISLNK(status.st_mode))
        return in_users_folder && S_ISREG(status.st_mode) && status.st_nlink > 1 ? -ELOOP : TAKE_FD(fd);
    if (in_users_folder || (walk->user != 0 && status.st_uid == walk->user) || ++walk->links > MAX_LINKS)
        return -ELOOP;
    /* The text of a link such as /proc/PID/root does not say where it leads. */
    if (fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC) {
        int followed = openat(folder_fd, name, O_PATH | O_CLOEXEC);

        return followed < 0 ? -errno : followed;
    }
    return readlinkat(fd, "", target, sizeof target - 1) < 0 ? -errno : walk_from(walk, folder_fd, target, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int walk_from(Walk *walk, int start_fd, const char *path, mode_t folder_mode)
{
    CLEANUP(freep) char *copy = strdup(path);
    char *rest = NULL;

    if (!copy || !path[0])
        return copy ? -ENOENT : -ENOMEM;

    CLEANUP(closep) int fd = openat(start_fd, path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    for (char *name = strtok_r(copy, "/", &rest), *next; name && fd >= 0; name = next) {
        CLEANUP(closep) int folder_fd = fd;

        next = strtok_r(NULL, "/", &rest);
        fd = step(walk, folder_fd, name);
        if (fd == -ENOENT && folder_mode != 0)
            fd = mkdirat(folder_fd, name, next ? 0755 : folder_mode) < 0 && errno != EEXIST
                     ? -errno
                     : step(walk, folder_fd, name);
    }
    return TAKE_FD(fd);
}

int path_walk(const char *path, uid_t user, mode_t folder_mode)
{
    return walk_from(&(Walk){ .user = user }, AT_FDCWD, path, folder_mode);
}

int path_reopen(int path_fd, int flags)
{
    char link[32];

    snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
    int fd = open(link, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
