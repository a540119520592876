#include "daemon/state-owner.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/path-walk.h"

#define INNER_FOLDER "memmond-state"
#define INCIDENT_FOLDER "incidents"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

typedef struct Listing {
    int fd;
    int inner_fd;
    const Login *user;
} Listing;

static bool is_ours(const char *name)
{
    return fnmatch("@(" INCIDENT_FOLDER
                   "|debuginfod|kills?(.new)|state|state.new|state.@(damaged|newer)?(.[0-9])"
                   "|history.db?(.damaged|.newer)?(-wal|-shm)|notifications?(.new|.damaged|.newer))",
                   name, FNM_EXTMATCH) == 0;
}

static int find_other(const struct dirent64 *entry, UNUSED void *context)
{
    return !is_ours(entry->d_name) && !streq(entry->d_name, "lost+found");
}

/* What cannot be given shows when the daemon fails to use it. */
static void give(int fd, const Login *user)
{
    UNUSED int r = fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH);
}

/* A second name would be a hard link to some other file. */
static void give_file(const Listing *listing, const char *name)
{
    CLEANUP(closep) int fd = openat(listing->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        status.st_uid != listing->user->uid)
        give(fd, listing->user);
}

static int give_incident(const struct dirent64 *entry, void *listing)
{
    if (fnmatch("*.json", entry->d_name, 0) == 0)
        give_file(listing, entry->d_name);
    return 0;
}

static int give_entry(const struct dirent64 *entry, void *context)
{
    const Listing *listing = context;

    if (streq(entry->d_name, INCIDENT_FOLDER)) {
        CLEANUP(closep) int fd = openat(listing->fd, INCIDENT_FOLDER, FOLDER_FLAGS);

        if (fd >= 0 && directory_list(fd, give_incident, &(Listing){ fd, -1, listing->user }) == 0)
            give(fd, listing->user);
    } else if (is_ours(entry->d_name)) {
        give_file(listing, entry->d_name);
    }
    return 0;
}

static int move_entry(const struct dirent64 *entry, void *context)
{
    const Listing *listing = context;

    if (is_ours(entry->d_name))
        (void)renameat2(listing->fd, entry->d_name, listing->inner_fd, entry->d_name, RENAME_NOREPLACE);
    return 0;
}

/* As /tmp is, or a new tmpfs. The daemon needs only its own files there. */
static bool is_open_to_all(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_mode & S_IRWXO) == S_IRWXO;
}

static bool is_shared(int fd, const Login *user)
{
    struct stat status;

    return fstat(fd, &status) < 0 || faccessat(fd, INNER_FOLDER, F_OK, 0) == 0 ||
           (status.st_uid != user->uid && !is_open_to_all(fd) && directory_list(fd, find_other, NULL) != 0);
}

/* The daemon will find that too, and refuse to start. */
static bool is_in_use(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int open_inner(int fd, const char *path)
{
    if (mkdirat(fd, INNER_FOLDER, 0700) == 0)
        log_info("%s holds other files too, so the state is kept in " INNER_FOLDER " there", path);
    else if (errno != EEXIST)
        return -errno;

    int inner_fd = openat(fd, INNER_FOLDER, FOLDER_FLAGS);
    if (inner_fd < 0)
        return -errno;
    directory_list(fd, move_entry, &(Listing){ fd, inner_fd, NULL });
    return inner_fd;
}

int state_folder_hand_over(const char *path, const Login *user)
{
    CLEANUP(closep) int path_fd = path_walk(path, user->uid, 0700);
    int fd = path_fd < 0 ? path_fd : path_reopen(path_fd, O_RDONLY | O_DIRECTORY);

    if (fd >= 0 && !is_in_use(fd) && is_shared(fd, user)) {
        CLEANUP(closep) int outer_fd = fd;

        fd = open_inner(outer_fd, path);
    }
    if (fd >= 0 && !is_in_use(fd) && directory_list(fd, give_entry, &(Listing){ fd, -1, user }) == 0 &&
        !is_open_to_all(fd))
        give(fd, user);
    return fd;
}
