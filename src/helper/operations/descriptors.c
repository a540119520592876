#include "helper/operations/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/hashmap.h"
#include "procfs/maps.h"
#include "procfs/mountinfo.h"

enum {
    MAX_DESCRIPTORS = 1 << 16,
    BLOCK_BYTES = 512,
};

typedef struct Listing {
    int process_fd;
    int fd;
    bool has_surroundings; /* the next two have been filled */
    Hashmap tmpfs_devices;
    Hashmap seen_files;
    Descriptors *result;
} Listing;

static uint64_t file_key(dev_t device, uint64_t inode)
{
    return (uint64_t)minor(device) << 44 ^ inode;
}

/* Most processes have no file that would need these. */
static int read_surroundings(Listing *listing)
{
    CLEANUP(mappings_done) Mappings mappings = { 0 };
    CLEANUP(buffer_done) Buffer mounts = { 0 };
    int r = proc_mappings_read(listing->process_fd, &mappings);
    Mount mount;

    for (size_t i = 0; r == 0 && i < mappings.count; i++)
        if (mappings.items[i].use == MAPPING_SHARED)
            r = hashmap_put(&listing->seen_files, file_key(mappings.items[i].device, mappings.items[i].inode),
                            listing);
    if (r < 0 || (r = file_read_all_at(listing->process_fd, "mountinfo", MOUNTINFO_MAX_BYTES, &mounts)) < 0)
        return r;
    for (char *cursor = mounts.data; r >= 0 && mountinfo_next(&cursor, &mount);)
        if (mount_is_in_memory(&mount))
            r = hashmap_put(&listing->tmpfs_devices, mount.device, listing);
    listing->has_surroundings = true;
    return MIN(r, 0);
}

static int add_file(Listing *listing, const char *name, bool is_memfd)
{
    struct statx file;

    /* Without asking a file server, which may never answer. */
    if (statx(listing->fd, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_NLINK | STATX_INO | STATX_BLOCKS,
              &file) < 0)
        return 0;

    if (!S_ISREG(file.stx_mode) || file.stx_dev_major != 0 || file.stx_blocks == 0)
        return 0;

    dev_t device = makedev(file.stx_dev_major, file.stx_dev_minor);
    uint64_t key = file_key(device, file.stx_ino);
    int r = listing->has_surroundings ? 0 : read_surroundings(listing);
    if (r < 0 || hashmap_get(&listing->seen_files, key) ||
        !(is_memfd || hashmap_get(&listing->tmpfs_devices, device)))
        return r;
    *(file.stx_nlink == 0 ? &listing->result->nameless_bytes : &listing->result->tmpfs_bytes) +=
        (double)file.stx_blocks * BLOCK_BYTES;
    return hashmap_put(&listing->seen_files, key, listing);
}

static int visit_descriptor(const struct dirent64 *entry, void *context)
{
    Listing *listing = context;
    char target[16] = "";
    struct stat link;

    if (listing->result->count == MAX_DESCRIPTORS)
        return 1;
    if (readlinkat(listing->fd, entry->d_name, target, sizeof target - 1) < 0)
        return errno == ENOENT ? 0 : -errno;
    listing->result->count++;
    listing->result->sockets += skip_prefix(target, "socket:") != NULL;
    /* The link's mode is the descriptor's. */
    if (target[0] != '/' || fstatat(listing->fd, entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
        !(link.st_mode & S_IWUSR))
        return 0;
    return add_file(listing, entry->d_name, skip_prefix(target, "/memfd:"));
}

static int run(HelperCall *call)
{
    CLEANUP(closep) int directory_fd = proc_open(call->procfs_fd, &call->process);

    if (directory_fd < 0)
        return directory_fd;
    CLEANUP(closep) int fd = openat(directory_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    Listing listing = { directory_fd, fd, .result = call->result };
    int r = fd < 0 ? -errno : directory_list(fd, visit_descriptor, &listing);

    hashmap_done(&listing.tmpfs_devices);
    hashmap_done(&listing.seen_files);
    return MIN(r, 0);
}

const HelperOperation descriptors_operation = { "descriptors", 0, sizeof(Descriptors), run };
