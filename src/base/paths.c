#include "base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

void runtime_directory_default(char ret[static PATH_MAX])
{
    const char *session = getenv("XDG_RUNTIME_DIR");

    if (geteuid() == 0)
        snprintf(ret, PATH_MAX, SYSTEM_RUNTIME_DIRECTORY);
    else if (session && session[0] == '/')
        snprintf(ret, PATH_MAX, "%s/memmond", session);
    else
        snprintf(ret, PATH_MAX, "/tmp/memmond-%u", geteuid());
}

int runtime_directory_check_owner(const char *path, Error *error)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return error_set(error, -errno, "cannot use %s: %m", path);
    if (status.st_uid != geteuid() && status.st_uid != 0)
        return error_set(error, -EPERM, "%s belongs to another user", path);
    return 0;
}

static struct {
    const char *name;
    int fd;
} held[3];
static size_t held_count;

void product_hold(const char *name, const char *folder)
{
    char path[PATH_MAX];

    if (held_count < ARRAY_SIZE(held) && product_find(name, folder, path) &&
        (held[held_count].fd = open(path, O_PATH | O_CLOEXEC)) >= 0)
        held[held_count++].name = name;
}

static int find_held(const char *name)
{
    for (size_t i = 0; i < held_count; i++)
        if (streq(held[i].name, name))
            return held[i].fd;
    return -1;
}

bool product_find(const char *name, const char *folder, char ret[static PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", ret, PATH_MAX - strlen(name) - 1);
    char *slash = length > 0 ? memrchr(ret, '/', (size_t)length) : NULL;
    int held_fd = find_held(name);

    if (slash)
        memcpy(slash + 1, name, strlen(name) + 1);
    if (slash && access(ret, F_OK) == 0)
        return true;
    if (!slash || errno != EACCES || held_fd < 0)
        snprintf(ret, PATH_MAX, "%s/%s", folder, name);
    if (access(ret, F_OK) < 0 && held_fd >= 0)
        snprintf(ret, PATH_MAX, "/proc/self/fd/%d", held_fd);
    return access(ret, F_OK) == 0;
}
