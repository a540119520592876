#include "base/paths.h"

#include <errno.h>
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

bool product_find(const char *name, const char *folder, char ret[static PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", ret, PATH_MAX - strlen(name) - 1);
    char *slash = length > 0 ? memrchr(ret, '/', (size_t)length) : NULL;

    if (slash)
        memcpy(slash + 1, name, strlen(name) + 1);
    if (!slash || access(ret, F_OK) < 0)
        snprintf(ret, PATH_MAX, "%s/%s", folder, name);
    return access(ret, F_OK) == 0;
}
