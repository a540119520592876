#include "procfs/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>

#include "base/file.h"
#include "base/text.h"
#include "procfs/tree.h"

#define DELETED " (deleted)"

int proc_executable_path(int directory_fd, char ret[static PATH_MAX])
{
    ssize_t length = readlinkat(directory_fd, "exe", ret, PATH_MAX - 1);

    if (length < 0)
        return -errno;
    ret[length] = '\0';
    if ((size_t)length > strlen(DELETED) && streq(ret + length - strlen(DELETED), DELETED))
        ret[(size_t)length - strlen(DELETED)] = '\0';
    return 0;
}

int proc_executable_open(int directory_fd)
{
    CLEANUP(closep) int pinned_fd = openat(directory_fd, "exe", O_PATH | O_CLOEXEC);

    if (pinned_fd < 0)
        return -errno;

    Owner owner = owner_from_status(directory_fd, "status");
    return tree_reopen(&owner, pinned_fd);
}

uint64_t proc_start_value(int directory_fd, uint64_t type)
{
    ElfW(auxv_t) entries[64];
    ssize_t length = file_read_once_at(directory_fd, "auxv", (char *)entries, sizeof entries);

    for (ssize_t i = 0; i < length / (ssize_t)sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

bool proc_executable_describe(int directory_fd, int file_fd, ElfProgram *ret)
{
    char path[PATH_MAX];

    *ret = file_fd < 0 ? (ElfProgram){ 0 } : elf_describe_program(file_fd);

    /* The loader itself has no loader, and may be run with a program as its argument. */
    bool is_loader = ret->kind == PROGRAM_STATIC && proc_executable_path(directory_fd, path) == 0 &&
                     skip_prefix(path_last_component(path), "ld-");
    if (is_loader)
        *ret = (ElfProgram){ .kind = PROGRAM_ORDINARY };
    if (ret->kind != PROGRAM_OTHER_PROCESSOR && proc_start_value(directory_fd, AT_SECURE) != 0)
        ret->kind = PROGRAM_SET_ID;
    return file_fd >= 0 && !is_loader;
}
