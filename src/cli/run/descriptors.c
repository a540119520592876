#include "cli/run/descriptors.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

static int *inherited;
static size_t inherited_count, inherited_capacity;

static int list_descriptors(DirectoryVisitor *visit)
{
    CLEANUP(closep) int fd = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : directory_list(fd, visit, NULL);
}

static int note(const struct dirent64 *entry, UNUSED void *context)
{
    int fd = (int)strtol(entry->d_name, NULL, 10);

    if (fcntl(fd, F_GETFD) != 0)
        return 0;
    if (array_reserve(&inherited, &inherited_capacity, inherited_count + 1, sizeof *inherited) < 0)
        return -ENOMEM;
    inherited[inherited_count++] = fd;
    return 0;
}

/* With half a list, some of the program's would be taken for ours. */
void descriptors_note_inherited(void)
{
    if (list_descriptors(note) < 0)
        inherited_count = 0;
}

static int hide(const struct dirent64 *entry, UNUSED void *context)
{
    int fd = (int)strtol(entry->d_name, NULL, 10);

    for (size_t i = 0; i < inherited_count; i++)
        if (inherited[i] == fd)
            return 0;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return 0;
}

void descriptors_hide_own(void)
{
    if (inherited_count > 0)
        (void)list_descriptors(hide);
}

/* The numbers stay taken, so that nothing of ours becomes a standard stream. */
void descriptors_release_inherited(void)
{
    CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (size_t i = 0; i < inherited_count; i++)
        if (inherited[i] != STDERR_FILENO)
            dup3(null_fd, inherited[i], inherited[i] > STDERR_FILENO ? O_CLOEXEC : 0);
}
