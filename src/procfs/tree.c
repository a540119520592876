/* The path is walked by hand: each folder must be checked against the owner, and systemd's
 * RestrictSUIDSGID= takes away openat2(). */
#include "procfs/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/macros.h"

enum {
    MAX_LINKS = 40, /* as in the kernel */
    MAX_DEPTH = 128,
};

typedef struct Walk {
    const Tree *tree;
    int fds[MAX_DEPTH]; /* what each component of `path` names */
    size_t depth;
    unsigned links;
    char path[PATH_MAX];
} Walk;

static int walk_fd(const Walk *walk)
{
    return walk->depth ? walk->fds[walk->depth - 1] : walk->tree->root_fd;
}

static void walk_up(Walk *walk)
{
    char *slash = strrchr(walk->path, '/');

    if (!slash)
        return;
    *slash = '\0';
    close(walk->fds[--walk->depth]);
}

static void walk_to_root(Walk *walk)
{
    while (walk->depth)
        walk_up(walk);
}

static int walk_path(Walk *walk, char *path);

static int walk_link(Walk *walk, int link_fd)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link_fd, "", target, sizeof target - 1);

    if (length < 0)
        return -errno;
    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    target[length] = '\0';
    return walk_path(walk, target);
}

static int walk_down(Walk *walk, const char *name)
{
    size_t length = strlen(walk->path);
    struct stat status;

    if (!owner_may(&walk->tree->owner, walk_fd(walk), S_IXOTH))
        return -EACCES;
    CLEANUP(closep) int fd = openat(walk_fd(walk), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (S_ISLNK(status.st_mode))
        return walk_link(walk, fd);

    if (walk->depth == MAX_DEPTH || length + strlen(name) + 2 > sizeof walk->path)
        return -ENAMETOOLONG;
    snprintf(walk->path + length, sizeof walk->path - length, "/%s", name);
    walk->fds[walk->depth++] = TAKE_FD(fd);
    return 0;
}

static int walk_path(Walk *walk, char *path)
{
    int r = 0;

    if (path[0] == '/')
        walk_to_root(walk);
    for (const char *name; r == 0 && (name = strsep(&path, "/"));)
        if (streq(name, ".."))
            walk_up(walk);
        else if (name[0] && !streq(name, "."))
            r = walk_down(walk, name);
    return r;
}

/* Opening a FIFO would block, and a device or a file in /proc may act on being opened or read. */
int tree_reopen(const Owner *owner, int path_fd)
{
    struct statfs filesystem;
    struct stat status;
    char path[32];

    if (fstat(path_fd, &status) < 0 || fstatfs(path_fd, &filesystem) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || filesystem.f_type == PROC_SUPER_MAGIC ||
        filesystem.f_type == SYSFS_MAGIC)
        return -ENOEXEC;
    if (!owner_may(owner, path_fd, S_IROTH))
        return -EACCES;

    /* O_NONBLOCK, or a lease on the file would hold us up. */
    snprintf(path, sizeof path, "/proc/self/fd/%d", path_fd);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int tree_open(const Tree *tree, const char *path, char ret_real_path[static PATH_MAX])
{
    CLEANUP(walk_to_root) Walk walk = { .tree = tree };
    char copy[PATH_MAX];

    if (snprintf(copy, sizeof copy, "%s", path) >= (int)sizeof copy)
        return -ENAMETOOLONG;
    int r = walk_path(&walk, copy);
    if (r == 0)
        r = tree_reopen(&tree->owner, walk_fd(&walk));
    if (r >= 0)
        memcpy(ret_real_path, walk.path, PATH_MAX);
    return r;
}

int tree_open_folder(const Tree *tree, const char *path)
{
    CLEANUP(walk_to_root) Walk walk = { .tree = tree };
    char copy[PATH_MAX];

    if (snprintf(copy, sizeof copy, "%s", path) >= (int)sizeof copy)
        return -ENAMETOOLONG;
    int r = walk_path(&walk, copy);
    if (r < 0 || !owner_may(&tree->owner, walk_fd(&walk), S_IROTH))
        return r < 0 ? r : -EACCES;
    int fd = openat(walk_fd(&walk), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
