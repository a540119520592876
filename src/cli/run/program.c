#include "cli/run/program.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/macros.h"

static bool find_program(const char *name, char ret[static PATH_MAX], struct stat *ret_status)
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";

    for (;; folders++) {
        int length = (int)strcspn(folders, ":");

        snprintf(ret, PATH_MAX, "%.*s%s%s", length, folders, length > 0 ? "/" : "", name);
        if (access(ret, X_OK) == 0 && stat(ret, ret_status) == 0 && S_ISREG(ret_status->st_mode))
            return true;
        if (!*(folders += length))
            return false;
    }
}

ElfProgram program_classify(const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    if (!find_program(name, path, &status))
        return (ElfProgram){ .kind = PROGRAM_ORDINARY };
    if (status.st_mode & (S_ISUID | S_ISGID) ||
        (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0))
        return (ElfProgram){ .kind = PROGRAM_SET_ID };

    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return elf_describe_program(fd);
}
