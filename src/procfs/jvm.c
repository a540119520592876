#include "procfs/jvm.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

/* Covers the rounding of the process's start time. */
#define START_SLACK_SECONDS 1

enum {
    MAX_ENTRIES_SEARCHED = 100000,
    FOUND = 1,
    GIVE_UP = 2,
};

typedef struct Search {
    int fd; /* of the folder that is listed */
    unsigned entries;
    CounterFile *file;
    Hsperf *result;
    int error;
} Search;

static int visit_thread(const struct dirent64 *entry, void *context)
{
    Search *search = context;
    char path[32], name[32];

    snprintf(path, sizeof path, "%d/comm", proc_pid_from_name(entry->d_name));
    if (file_read_once_at(search->fd, path, name, sizeof name) > 0 &&
        (streq(name, "VM Thread\n") || streq(name, "GC Thread#0\n")))
        return FOUND;
    return ++search->entries < JVM_MAX_THREADS_SEARCHED ? 0 : GIVE_UP;
}

bool proc_is_jvm(int directory_fd)
{
    CLEANUP(closep) int fd = openat(directory_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd >= 0 && directory_list(fd, visit_thread, &(Search){ .fd = fd }) == FOUND;
}

static int open_failure(void)
{
    return errno == ELOOP || errno == ENOTDIR ? -EBADMSG : -errno;
}

/* A second name would be a hard link to some other file. */
static bool is_plain(const struct stat *status, uid_t uid)
{
    return S_ISREG(status->st_mode) && status->st_uid == uid && status->st_nlink == 1 &&
           status->st_size <= HSPERF_MAX_BYTES;
}

/* The look before the opening keeps us from waking the writer of a FIFO. */
static int open_plain(int folder_fd, const char *name, uid_t uid, struct stat *ret_status)
{
    if (fstatat(folder_fd, name, ret_status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (!is_plain(ret_status, uid))
        return -EBADMSG;

    CLEANUP(closep)
    int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, ret_status) < 0)
        return open_failure();
    return is_plain(ret_status, uid) ? TAKE_FD(fd) : -EBADMSG;
}

/* Either time may mislead: the first after the clock was stepped, the second on tmpfs, which does not stamp
 * writes to a mapping. So a file that has once passed is not judged again. */
static bool is_stale(const CounterFile *file, const Hsperf *counters, const struct stat *status)
{
    double earliest = file->start_unix_time - START_SLACK_SECONDS;

    return !file->folder[0] && counters->start_unix_time < earliest &&
           (double)status->st_mtime + 1 < earliest;
}

static int read_in_folder(int tmp_fd, const char *folder, const CounterFile *file, Hsperf *ret)
{
    CLEANUP(closep) int folder_fd = openat(tmp_fd, folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(buffer_done) Buffer contents = { 0 };
    struct stat status;
    char name[16];

    if (folder_fd < 0)
        return open_failure();
    snprintf(name, sizeof name, "%d", file->namespace_pid);
    CLEANUP(closep) int fd = open_plain(folder_fd, name, file->uid, &status);
    int r = fd < 0 ? fd : file_read_all(fd, HSPERF_MAX_BYTES, &contents);
    if (r >= 0)
        r = hsperf_parse(contents.data, contents.length, ret);
    return r == -EFBIG ? -EBADMSG : r == 0 && is_stale(file, ret, &status) ? -ESTALE : r;
}

/* The folder is named after the user as the JVM's container knows it, so it is found by its owner. */
static int visit_folder(const struct dirent64 *entry, void *context)
{
    Search *search = context;
    struct stat status;

    if (++search->entries > MAX_ENTRIES_SEARCHED)
        return GIVE_UP;
    if (!skip_prefix(entry->d_name, JVM_FOLDER_PREFIX) ||
        fstatat(search->fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_uid != search->file->uid)
        return 0;

    int r = read_in_folder(search->fd, entry->d_name, search->file, search->result);
    if (r != -ENOENT)
        search->error = r;
    if (r < 0)
        return 0;
    snprintf(search->file->folder, sizeof search->file->folder, "%s", entry->d_name);
    return FOUND;
}

int jvm_counters_read(int directory_fd, CounterFile *file, Hsperf *ret)
{
    /* On Linux the JVM takes /tmp, whatever java.io.tmpdir says. */
    CLEANUP(closep)
    int tmp_fd = openat(directory_fd, "root/tmp", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    Search search = { tmp_fd, 0, file, ret, -ENOENT };

    if (tmp_fd < 0)
        return open_failure();
    if (file->folder[0] && read_in_folder(tmp_fd, file->folder, file, ret) == 0)
        return 0;
    int r = directory_list(tmp_fd, visit_folder, &search);
    return r < 0 ? r : search.error;
}
