#include "procfs/memfd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "procfs/maps.h"

enum {
    /* Sixteen times the kernel's default limit. A process that keeps mapping could go on for ever. */
    MAX_MAPPINGS = 1 << 20
};

typedef struct Search {
    const char *name;
    dev_t device; /* of memfds; 0 until it is needed */
    Mapping *found;
    size_t count;
    size_t max;
} Search;

int memfd_device(dev_t *ret)
{
    CLEANUP(closep) int fd = memfd_create("probe", MFD_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    *ret = status.st_dev;
    return 0;
}

/* A thread has map_files only in /proc/TID, which is not listed. It is opened before the identity is checked,
 * so that it cannot be a later stranger's. */
static int open_process(int procfs_fd, const ProcIdentity *identity)
{
    CLEANUP(closep) int fd = proc_open_pid(procfs_fd, identity->thread ?: identity->pid);
    CLEANUP(closep) int checked_fd = fd < 0 ? fd : proc_open(procfs_fd, identity);

    return checked_fd < 0 ? checked_fd : TAKE_FD(fd);
}

/* By now a device or a FIFO may be mapped there, so the file is not really opened until it is known. */
static int pin_mapping(int directory_fd, const Mapping *mapping)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof path, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    CLEANUP(closep) int fd = openat(directory_fd, path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_dev == mapping->device && status.st_ino == mapping->inode ? TAKE_FD(fd) : -ENOENT;
}

/* A child of fork() or vfork() has it at the same address. */
static bool is_inherited(int procfs_fd, int directory_fd, const Mapping *mapping)
{
    ProcStat stat = { 0 };
    CLEANUP(closep)
    int parent_fd = proc_stat_read(directory_fd, &stat) == 0 ? proc_open_pid(procfs_fd, stat.parent) : -1;
    CLEANUP(closep) int fd = parent_fd < 0 ? -1 : pin_mapping(parent_fd, mapping);

    return fd >= 0;
}

static int open_mapping(int procfs_fd, int directory_fd, const Mapping *mapping)
{
    CLEANUP(closep) int pinned_fd = pin_mapping(directory_fd, mapping);
    char path[32];

    if (pinned_fd < 0)
        return pinned_fd;
    if (is_inherited(procfs_fd, directory_fd, mapping))
        return -ENOENT;
    snprintf(path, sizeof path, "self/fd/%d", pinned_fd);
    /* Its owner could make us wait with a lease. */
    int fd = openat(procfs_fd, path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

static int note_mapping(const MapsLine *line, void *context)
{
    Search *search = context;
    int r;

    if (!maps_line_is_memfd(line, search->name))
        return 0;
    if (search->device == 0 && (r = memfd_device(&search->device)) < 0)
        return r;
    if (line->device == search->device)
        search->found[search->count++] = mapping_from_line(line);
    return search->count == search->max;
}

static int find_mappings(int directory_fd, const char *name, Mapping *ret, size_t max)
{
    Search search = { name, .found = ret, .max = max };
    int r = max > 0 ? proc_maps_visit(directory_fd, note_mapping, &search) : 0;

    return r < 0 ? r : (int)search.count;
}

int proc_maps_memfd(int procfs_fd, const ProcIdentity *identity, const char *name)
{
    CLEANUP(closep) int fd = proc_open(procfs_fd, identity);

    return fd < 0 ? fd : find_mappings(fd, name, &(Mapping){ 0 }, 1);
}

int proc_memfds_open(int procfs_fd, const ProcIdentity *identity, const char *name, int *ret_fds, size_t max)
{
    CLEANUP(closep) int directory_fd = open_process(procfs_fd, identity);
    CLEANUP(freep) Mapping *mappings = calloc(max, sizeof *mappings);
    int opened = 0;

    if (directory_fd < 0 || !mappings)
        return mappings ? directory_fd : -ENOMEM;
    int count = find_mappings(directory_fd, name, mappings, max);
    for (int i = 0; i < count; i++) {
        int fd = open_mapping(procfs_fd, directory_fd, &mappings[i]);

        if (fd >= 0)
            ret_fds[opened++] = fd;
        else if (fd != -ENOENT)
            count = fd;
    }
    while (count < 0 && opened > 0)
        close(ret_fds[--opened]);
    return count < 0 ? count : opened;
}
