#include "helper/operations/binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "helper/operations/debug-files.h"
#include "procfs/maps.h"

enum {
    MAX_CANDIDATES = 2048,
};

/* The loader's name for a library is often that of a link, such as libz.so.1 for libz.so.1.2.13. */
typedef enum Likeness {
    SAME_NAME,
    LONGER_NAME,
    OTHER_NAME,
} Likeness;

typedef struct Search {
    BinaryArguments wanted;
    int process_fd;
    Tree tree;
    char root_path[PATH_MAX];
    unsigned candidates;
    int failure;
    Likeness likeness; /* of the mappings that are tried now */
    int found_fd;      /* or why the last of them would not do */

    /* Of the file that was opened last. */
    char path[PATH_MAX];
    ElfSummary summary;
} Search;

static Likeness likeness_of(const Search *search, const MapsLine *mapping)
{
    const char *rest = skip_prefix(path_last_component(mapping->name), search->wanted.name);

    return rest && !rest[0] ? SAME_NAME : rest && rest[0] == '.' ? LONGER_NAME : OTHER_NAME;
}

static bool has_inode(int fd, uint64_t inode)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* map_files takes a capability. Without it there are the program, and the files that still have a path. */
static int open_mapping(Search *search, const MapsLine *mapping)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    CLEANUP(closep) int pinned_fd = openat(search->process_fd, path, O_PATH | O_CLOEXEC);
    CLEANUP(closep)
    int program_fd = pinned_fd < 0 ? openat(search->process_fd, "exe", O_PATH | O_CLOEXEC) : -1;

    if (pinned_fd >= 0 || has_inode(program_fd, mapping->inode)) {
        int r = tree_reopen(&search->tree.owner, MAX(pinned_fd, program_fd));
        return r == -EACCES ? -EPERM : r;
    }
    CLEANUP(closep) int fd = tree_open(&search->tree, search->path, path);
    return fd < 0 ? fd : search->wanted.build_id[0] || has_inode(fd, mapping->inode) ? TAKE_FD(fd) : -ENOENT;
}

static int try_mapping(Search *search, const MapsLine *mapping, Likeness likeness)
{
    /* After chroot(), the paths in maps still start at the root of the namespace. */
    snprintf(search->path, sizeof search->path, "%s",
             path_below(mapping->name, search->root_path) ?: mapping->name);
    CLEANUP(closep) int fd = open_mapping(search, mapping);

    if ((fd == -EPERM && likeness != OTHER_NAME) || fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM)
        search->failure = fd;
    return fd >= 0 && elf_summarize(fd, &search->summary) == 0 && search->summary.is_program &&
                   streq(search->summary.build_id, search->wanted.build_id)
               ? TAKE_FD(fd)
               : -ENOENT;
}

static int visit_mapping(const MapsLine *mapping, void *context)
{
    Search *search = context;

    if (maps_line_is_code(mapping) && likeness_of(search, mapping) == search->likeness &&
        search->candidates++ < MAX_CANDIDATES)
        search->found_fd = try_mapping(search, mapping, search->likeness);
    return search->found_fd >= 0;
}

static int search_mappings(Search *search, Likeness likeness)
{
    search->likeness = likeness;
    search->found_fd = -ENOENT;

    int r = proc_maps_visit(search->process_fd, visit_mapping, search);
    return r == -EPERM ? -EACCES : r < 0 ? r : search->found_fd;
}

/* Only a build ID can vouch for a file of another name. */
static int find_binary(Search *search)
{
    int fd = search_mappings(search, SAME_NAME);

    if (fd == -ENOENT)
        fd = search_mappings(search, LONGER_NAME);
    if (fd == -ENOENT && search->wanted.build_id[0])
        fd = search_mappings(search, OTHER_NAME);
    return fd == -ENOENT ? search->failure : fd;
}

static FileIdentity identify(int directory_fd, const char *path)
{
    struct statx status;

    if (statx(directory_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) < 0)
        return (FileIdentity){ 0 };
    return (FileIdentity){ status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0,
                           makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino };
}

static void describe_files(const Search *search, HelperCall *call)
{
    /* Without privilege PID 1 is closed to us, and our own view is the best guess at the host's. */
    bool sees_init = identify(call->procfs_fd, "1/root").inode != 0;
    uint64_t host_root = identify(call->procfs_fd, sees_init ? "1/root" : "self/root").mount,
             host_namespace = identify(call->procfs_fd, sees_init ? "1/ns/mnt" : "self/ns/mnt").inode,
             root = identify(search->process_fd, "root").mount;
    FileIdentity program = identify(search->process_fd, "exe");
    bool is_on_host = identify(search->process_fd, "ns/mnt").inode == host_namespace;
    BinaryResult *result = call->result;

    for (size_t i = 0; i < call->fd_count; i++) {
        uint64_t mount = (result->files[i] = identify(call->fds[i], "")).mount;

        /* A process that is just dying has no program to compare with. */
        result->busies_other_mount |=
            program.inode != 0 && (mount == 0 ? result->files[i].device != program.device
                                              : mount != root && mount != program.mount);
        result->busies_host_mount |= is_on_host && (mount == 0 || mount != host_root);
    }
}

static int run(HelperCall *call)
{
    /* A thread has map_files only in /proc/TID. That is opened before the identity is checked, so that it
     * cannot be a later stranger's. */
    CLEANUP(closep)
    int process_fd = proc_open_pid(call->procfs_fd, call->process.thread ?: call->process.pid);
    CLEANUP(closep) int checked_fd = process_fd < 0 ? -ESRCH : proc_open(call->procfs_fd, &call->process);
    if (checked_fd < 0)
        return process_fd < 0 && process_fd != -ENOENT ? process_fd : checked_fd;
    CLEANUP(closep) int root_fd = openat(process_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return errno == ENOENT ? -ESRCH : errno == EPERM ? -EACCES : -errno;

    Search search = { *(const BinaryArguments *)call->arguments,
                      process_fd,
                      { root_fd, owner_from_status(process_fd, "status") },
                      .failure = -ENOENT };
    search.wanted.build_id[sizeof search.wanted.build_id - 1] = '\0';
    search.wanted.name[sizeof search.wanted.name - 1] = '\0';
    if (search.wanted.uid != 0 && search.wanted.uid != search.tree.owner.uid)
        search.tree.owner = OWNER_STRANGER;
    if (readlinkat(process_fd, "root", search.root_path, sizeof search.root_path - 1) <= 1)
        search.root_path[0] = '\0';

    int fd = find_binary(&search);
    if (fd < 0)
        return fd;
    call->fds[call->fd_count++] = fd;
    debug_files_add(call, &search.tree, search.path, &search.summary);
    describe_files(&search, call);
    return 0;
}

const HelperOperation binary_operation = { "binary", sizeof(BinaryArguments), sizeof(BinaryResult), run };
