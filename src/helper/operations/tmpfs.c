#include "helper/operations/tmpfs.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/hashmap.h"
#include "procfs/mountinfo.h"

enum {
    MAX_ENTRIES = 20000, /* on each mount */
    MAX_DEPTH = 8,
    BLOCK_BYTES = 512,
};

typedef struct Walk {
    int fd;
    unsigned depth;
    unsigned *entries;
    TmpfsMount *mount;
} Walk;

static int visit_file(const struct dirent64 *entry, void *context)
{
    const Walk *walk = context;
    TmpfsMount *mount = walk->mount;
    struct statx file;

    if (++*walk->entries > MAX_ENTRIES)
        return -E2BIG;
    if (statx(walk->fd, entry->d_name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_UID | STATX_BLOCKS, &file) < 0 ||
        makedev(file.stx_dev_major, file.stx_dev_minor) != mount->device)
        return 0;

    double bytes = (double)file.stx_blocks * BLOCK_BYTES;
    mount->listed_bytes += bytes;
    if (bytes > mount->largest_bytes) {
        mount->largest_bytes = bytes;
        mount->largest_owner = file.stx_uid;
    }
    if (!S_ISDIR(file.stx_mode))
        return 0;

    CLEANUP(closep)
    int fd = walk->depth < MAX_DEPTH
                 ? openat(walk->fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd >= 0)
        return directory_list(fd, visit_file, &(Walk){ fd, walk->depth + 1, walk->entries, mount });
    mount->listed_bytes = NAN;
    return 0;
}

/* The process can move its folders, so only the device tells that this is the mount. */
static int pin_mount(int root_fd, const char *point, uint64_t device)
{
    CLEANUP(closep) int fd = openat(root_fd, point[1] ? point + 1 : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statx file;

    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &file) == 0 &&
                   makedev(file.stx_dev_major, file.stx_dev_minor) == device && S_ISDIR(file.stx_mode)
               ? TAKE_FD(fd)
               : -ENOENT;
}

static void list_files(int root_fd, TmpfsMount *mount)
{
    CLEANUP(closep) int pinned_fd = pin_mount(root_fd, mount->point, mount->device);
    CLEANUP(closep) int fd = pinned_fd < 0 ? -1 : openat(pinned_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 || directory_list(fd, visit_file, &(Walk){ fd, 0, &(unsigned){ 0 }, mount }) < 0)
        mount->listed_bytes = NAN;
}

/* Returns whether it could be measured. */
static bool add_mount(int root_fd, const Mount *mount, TmpfsMounts *mounts)
{
    CLEANUP(closep) int fd = pin_mount(root_fd, mount->point, mount->device);
    struct statfs usage;

    if (fd < 0 || fstatfs(fd, &usage) < 0)
        return false;

    TmpfsMount new = { .device = mount->device,
                       .used_bytes = (double)(usage.f_blocks - usage.f_bfree) * (double)usage.f_bsize };
    snprintf(new.point, sizeof new.point, "%s", mount->point);
    mounts->used_bytes += new.used_bytes;
    for (TmpfsMount *place = mounts->items; place < mounts->items + MAX_TMPFS_MOUNTS; place++)
        if (new.used_bytes > place->used_bytes) {
            TmpfsMount displaced = *place;

            *place = new;
            new = displaced;
        }
    return true;
}

static int run(HelperCall *call)
{
    CLEANUP(closep) int directory_fd = proc_open(call->procfs_fd, &call->process);
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(hashmap_done) Hashmap seen_devices = { 0 };
    TmpfsMounts *mounts = call->result;
    Mount mount;
    int r = directory_fd < 0 ? directory_fd
                             : file_read_all_at(directory_fd, "mountinfo", MOUNTINFO_MAX_BYTES, &text);

    if (r < 0)
        return r;
    /* Without privilege, those mounts will do that we have too. */
    CLEANUP(closep) int root_fd = openat(directory_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0 && (root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return -errno;
    for (char *cursor = text.data; r >= 0 && mountinfo_next(&cursor, &mount);)
        if (mount_is_in_memory(&mount) && mount.point[0] == '/' &&
            !hashmap_get(&seen_devices, mount.device) && add_mount(root_fd, &mount, mounts))
            r = hashmap_put(&seen_devices, mount.device, mounts);
    for (size_t i = 0; i < MAX_TMPFS_MOUNTS && mounts->items[i].used_bytes > 0; i++)
        list_files(root_fd, &mounts->items[i]);
    return MIN(r, 0);
}

const HelperOperation tmpfs_operation = { "tmpfs", 0, sizeof(TmpfsMounts), run };
