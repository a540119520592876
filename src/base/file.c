#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

ssize_t file_read_once(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);

    if (length < 0)
        return -errno;
    text[length] = '\0';
    return length;
}

ssize_t file_read_once_at(int directory_fd, const char *path, char *text, size_t size)
{
    CLEANUP(closep) int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : file_read_once(fd, text, size);
}

int file_read_exactly(int fd, void *output, size_t length, size_t offset)
{
    ssize_t got = pread(fd, output, length, (off_t)offset);

    return got < 0 ? -errno : (size_t)got == length ? 0 : -EBADMSG;
}

void *file_read_array(int fd, size_t offset, size_t count, size_t size)
{
    CLEANUP(freep) void *array = calloc(count + 1, size);

    return array && file_read_exactly(fd, array, count * size, offset) == 0 ? TAKE_POINTER(array) : NULL;
}

int file_read_all(int fd, size_t max_bytes, Buffer *contents)
{
    for (size_t total = 0;;) {
        char chunk[4096];
        ssize_t length = read(fd, chunk, sizeof chunk);

        if (length < 0)
            return -errno;
        buffer_append(contents, chunk, (size_t)length);
        if (contents->failed)
            return -ENOMEM;
        if (length == 0)
            return 0;
        total += (size_t)length;
        if (total > max_bytes)
            return -EFBIG;
    }
}

int file_read_all_at(int directory_fd, const char *path, size_t max_bytes, Buffer *contents)
{
    CLEANUP(closep) int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? -errno : file_read_all(fd, max_bytes, contents);
}

static FileOpener *privileged_opener;

void file_set_opener(FileOpener *opener)
{
    privileged_opener = opener;
}

int file_open_named(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    return fd >= 0 ? fd : errno == EACCES && privileged_opener ? privileged_opener(path) : -errno;
}

static int write_and_sync(int fd, const char *data, size_t length)
{
    for (ssize_t written; length > 0; data += written, length -= (size_t)written)
        if ((written = write(fd, data, length)) < 0)
            return -errno;
    return fsync(fd) < 0 ? -errno : 0;
}

int file_replace(int directory_fd, const char *name, const void *data, size_t length)
{
    char draft[NAME_MAX + 1];

    snprintf(draft, sizeof draft, "%s.new", name);
    (void)unlinkat(directory_fd, draft, 0); /* left by a crash */
    CLEANUP(closep) int fd = openat(directory_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_and_sync(fd, data, length);
    if (r == 0 && (renameat(directory_fd, draft, directory_fd, name) < 0 || fsync(directory_fd) < 0))
        r = -errno;
    if (r < 0)
        (void)unlinkat(directory_fd, draft, 0);
    return r;
}

int directory_list(int directory_fd, DirectoryVisitor *visit, void *context)
{
    _Alignas(struct dirent64) char entries[8192];

    if (lseek(directory_fd, 0, SEEK_SET) < 0)
        return -errno;
    for (;;) {
        ssize_t length = getdents64(directory_fd, entries, sizeof entries);
        if (length <= 0)
            return length < 0 ? -errno : 0;

        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            offset += entry->d_reclen;
            if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
                continue;
            int r = visit(entry, context);
            if (r != 0)
                return r;
        }
    }
}

int directory_create(const char *path, mode_t mode)
{
    CLEANUP(freep) char *partial = strdup(path);
    struct stat status;
    int parent_error = 0;

    if (!partial)
        return -ENOMEM;
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
        if (slash[strspn(slash, "/")] == '\0')
            break;
        *slash = '\0';
        if (mkdir(partial, 0755) < 0 && errno != EEXIST && errno != ENOENT)
            parent_error = -errno;
        *slash = '/';
    }
    if ((mkdir(path, mode) < 0 && errno != EEXIST) || stat(path, &status) < 0)
        return errno == ENOENT && parent_error < 0 ? parent_error : -errno;
    return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}
