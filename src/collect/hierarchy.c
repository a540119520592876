#include "collect/hierarchy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "procfs/mountinfo.h"
#include "procfs/scan.h"

/* Each level of a walk holds a descriptor and 8 KiB of stack. Deeper cgroups are found through their
 * processes. */
enum {
    MAX_WALK_DEPTH = 12
};

typedef struct Walk {
    CgroupVisitor *visit;
    void *context;
    int directory_fd;
    unsigned depth;
    char path[CGROUP_PATH_MAX];
} Walk;

static int walk_entry(const struct dirent64 *entry, void *context)
{
    Walk *walk = context;
    size_t length = strlen(walk->path), room = sizeof walk->path - length;
    int parent_fd = walk->directory_fd, stop = 0;
    struct stat status;

    if (entry->d_type != DT_DIR || strlen(entry->d_name) + 1 >= room)
        return 0;
    snprintf(walk->path + length, room, "/%s", entry->d_name);
    stop = !walk->visit(walk->path, walk->context);

    /* Two links mean no subfolders, which saves listing the fifty files of each leaf. */
    if (!stop && walk->depth < MAX_WALK_DEPTH && fstatat(parent_fd, entry->d_name, &status, 0) == 0 &&
        status.st_nlink != 2) {
        CLEANUP(closep) int fd = openat(parent_fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        walk->directory_fd = fd;
        walk->depth++;
        stop = fd >= 0 && directory_list(fd, walk_entry, walk) > 0;
        walk->depth--;
        walk->directory_fd = parent_fd;
    }
    walk->path[length] = '\0';
    return stop;
}

void hierarchy_walk(const Hierarchy *hierarchy, CgroupVisitor *visit, void *context)
{
    Walk walk = { visit, context, hierarchy->root_fd, 1, "" };

    memcpy(walk.path, hierarchy->top, sizeof walk.path);
    (void)directory_list(hierarchy->root_fd, walk_entry, &walk); /* the next walk tries again */
}

/* Counts the leading "/.." components, and moves past them. "/" becomes empty. */
static unsigned skip_parents(const char **path)
{
    unsigned count = 0;

    for (; skip_prefix(*path, "/../") || streq(*path, "/.."); *path += strlen("/.."))
        count++;
    *path += streq(*path, "/");
    return count;
}

bool hierarchy_resolve(const Hierarchy *hierarchy, const char *reported, char ret[static CGROUP_PATH_MAX])
{
    unsigned up = skip_parents(&reported);
    const char *base = hierarchy->namespace_root, *base_end = base;

    if (up > hierarchy->namespace_depth || (up < hierarchy->namespace_depth && !base[0]))
        return false;
    for (unsigned level = up; level < hierarchy->namespace_depth; level++)
        base_end = strchrnul(base_end + 1, '/');

    int length = snprintf(ret, CGROUP_PATH_MAX, "%.*s%s", (int)(base_end - base), base, reported);
    if (length >= CGROUP_PATH_MAX || !path_below(ret, hierarchy->top))
        return false;
    if (length == 0)
        memcpy(ret, "/", sizeof "/");
    return true;
}

const char *hierarchy_folder(const Hierarchy *hierarchy, const char *path)
{
    const char *rest = path + strlen(hierarchy->top);

    return rest[0] && rest[1] ? rest + 1 : ".";
}

typedef struct SelfSearch {
    Hierarchy *hierarchy;
    const char *own_path; /* within the namespace */
} SelfSearch;

/* The kernel does not name a namespace's root, but we are in it, or at a known place below it. */
static bool look_for_self(const char *path, void *context)
{
    SelfSearch *search = context;
    Hierarchy *hierarchy = search->hierarchy;
    CLEANUP(buffer_done) Buffer members = { 0 };
    char file[PATH_MAX], line[16];
    unsigned depth = 0;

    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    snprintf(file, sizeof file, "%s%s/cgroup.procs", hierarchy_folder(hierarchy, path), search->own_path);
    snprintf(line, sizeof line, "%d\n", getpid());
    if (depth != hierarchy->namespace_depth ||
        file_read_all_at(hierarchy->root_fd, file, 1 << 24, &members) < 0 ||
        !scan_find_line(members.data, line))
        return true;
    snprintf(hierarchy->namespace_root, sizeof hierarchy->namespace_root, "%s", path);
    return false;
}

static void find_namespace_root(Hierarchy *hierarchy, int procfs_fd)
{
    char text[8192];

    if (file_read_once_at(procfs_fd, "self/cgroup", text, sizeof text) < 0)
        return;
    SelfSearch search = { hierarchy, cgroup_parse_membership(text, hierarchy->version).memory };
    if (search.own_path && skip_parents(&search.own_path) == 0)
        hierarchy_walk(hierarchy, look_for_self, &search);
}

static CgroupVersion version_at(int fd)
{
    char controllers[512];

    if (faccessat(fd, "memory.usage_in_bytes", F_OK, 0) == 0)
        return CGROUP_V1;
    bool unified = file_read_once_at(fd, "cgroup.controllers", controllers, sizeof controllers) > 0 &&
                   (strstr(controllers, "memory") || faccessat(fd, "memory.current", F_OK, 0) == 0);
    return unified ? CGROUP_V2 : CGROUP_NONE;
}

/* Takes the folder if it has the memory controller. `root` is the cgroup mounted there, as mountinfo names
 * it. */
static bool try_folder(Hierarchy *hierarchy, const char *folder, const char *root)
{
    CLEANUP(closep) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CgroupVersion version = fd < 0 ? CGROUP_NONE : version_at(fd);
    unsigned depth = skip_parents(&root);

    /* Of several mounts, the one that shows the most. */
    bool wider = hierarchy->version == CGROUP_NONE || depth > hierarchy->namespace_depth ||
                 (depth == hierarchy->namespace_depth && strlen(root) < strlen(hierarchy->top));
    if (version == CGROUP_NONE || !wider || strlen(root) >= sizeof hierarchy->top)
        return false;
    hierarchy_close(hierarchy);
    *hierarchy = (Hierarchy){ .version = version, .root_fd = TAKE_FD(fd), .namespace_depth = depth };
    snprintf(hierarchy->top, sizeof hierarchy->top, "%s", root);
    return true;
}

static bool is_cgroup_mount(const Mount *mount)
{
    return streq(mount->type, "cgroup2") ||
           (streq(mount->type, "cgroup") && options_contain(mount->options, "memory"));
}

/* The folder may be a mount, a cgroup inside one, or no cgroup filesystem at all. */
static void try_given_folder(Hierarchy *hierarchy, const char *path, const char *subfolder,
                             const Buffer *mounts)
{
    CLEANUP(freep) char *lines = strdup(buffer_text(mounts));
    char joined[PATH_MAX], folder[PATH_MAX], root[2 * PATH_MAX] = "/";
    struct stat status;
    Mount mount;

    snprintf(joined, sizeof joined, "%s/%s", path, subfolder);
    /* A folder above it may be closed to the daemon's user. */
    if (!realpath(joined, folder))
        folder[0] = '\0';
    if (stat(joined, &status) < 0)
        return;
    for (char *cursor = lines; mountinfo_next(&cursor, &mount);)
        if (is_cgroup_mount(&mount) && mount.device == status.st_dev && path_below(folder, mount.point))
            snprintf(root, sizeof root, "%s%s", streq(mount.root, "/") ? "" : mount.root,
                     path_below(folder, mount.point));
    try_folder(hierarchy, joined, root);
}

int hierarchy_open(Hierarchy *hierarchy, int procfs_fd, const char *path, Error *error)
{
    static const char *const subfolders[] = { ".", "memory", "unified" };
    CLEANUP(buffer_done) Buffer mounts = { 0 };
    Mount mount;

    *hierarchy = (Hierarchy){ .root_fd = -1 };
    (void)mountinfo_read(procfs_fd, &mounts); /* then nothing is found, which the caller reports */
    if (path && access(path, X_OK) < 0)
        return error_set(error, -errno, "cannot open %s: %m", path);
    for (size_t i = 0; path && i < ARRAY_SIZE(subfolders) && hierarchy->version == CGROUP_NONE; i++)
        try_given_folder(hierarchy, path, subfolders[i], &mounts);
    if (path && hierarchy->version == CGROUP_NONE)
        return error_set(error, -EINVAL, "%s holds no cgroup hierarchy with the memory controller", path);

    for (char *cursor = mounts.data; !path && mountinfo_next(&cursor, &mount);)
        if (is_cgroup_mount(&mount))
            try_folder(hierarchy, mount.point, mount.root);
    if (hierarchy->namespace_depth > 0)
        find_namespace_root(hierarchy, procfs_fd);
    return 0;
}

void hierarchy_close(Hierarchy *hierarchy)
{
    closep(&hierarchy->root_fd);
}
