/* memmond-debuginfod: downloads one debug file from the servers in DEBUGINFOD_URLS to
 * CACHE/BUILD-ID/debuginfo. It is a program of its own so that whatever parses ELF has no network, and the
 * daemon has no HTTP client. The exit statuses are in ingest/symbolizer.h. */
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"

#define MAX_CACHE_BYTES (INT64_C(2) << 30)
#define MAX_FILE_BYTES (INT64_C(1) << 30)

enum {
    EXIT_UNREACHABLE = 2,
    MAX_ENTRIES = 1024,
};

/* What the cache holds, but for the entry that is wanted. */
typedef struct Survey {
    int cache_fd;
    const char *wanted;
    int64_t bytes;
    unsigned entries;
    char oldest[NAME_MAX + 1];
    time_t oldest_time;
} Survey;

typedef struct Entry {
    int fd;
    int64_t bytes;
} Entry;

static bool is_build_id(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789abcdef")];
}

static int count_file(const struct dirent64 *file, void *context)
{
    Entry *entry = context;
    struct stat status;

    if (fstatat(entry->fd, file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        entry->bytes += status.st_size;
    return 0;
}

static int remove_file(const struct dirent64 *file, void *context)
{
    unlinkat(*(int *)context, file->d_name, 0);
    return 0;
}

static int count_entry(const struct dirent64 *folder, void *context)
{
    Survey *survey = context;
    struct stat status;

    if (!is_build_id(folder->d_name) || streq(folder->d_name, survey->wanted))
        return 0;
    CLEANUP(closep) int fd = openat(survey->cache_fd, folder->d_name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    Entry entry = { fd, 0 };
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    directory_list(fd, count_file, &entry);
    survey->bytes += entry.bytes;
    if (survey->entries++ == 0 || status.st_mtime < survey->oldest_time) {
        survey->oldest_time = status.st_mtime;
        snprintf(survey->oldest, sizeof survey->oldest, "%s", folder->d_name);
    }
    return 0;
}

static bool remove_entry(int cache_fd, const char *name)
{
    CLEANUP(closep) int fd = openat(cache_fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd >= 0 && directory_list(fd, remove_file, &fd) == 0 &&
           unlinkat(cache_fd, name, AT_REMOVEDIR) == 0;
}

/* The library bounds only the age of files. This leaves room for one more of the largest size. */
static void trim_cache(int cache_fd, const char *wanted)
{
    Survey survey;

    do {
        survey = (Survey){ cache_fd, .wanted = wanted };
        directory_list(cache_fd, count_entry, &survey);
    } while ((survey.bytes > MAX_CACHE_BYTES - MAX_FILE_BYTES || survey.entries >= MAX_ENTRIES) &&
             remove_entry(cache_fd, survey.oldest));
}

/* Also for a server that does not announce the size. A download never takes the last of the disk. */
static int is_too_large(debuginfod_client *client, long done_bytes, long total_bytes)
{
    return MAX(done_bytes, total_bytes) > *(const int64_t *)debuginfod_get_user_data(client);
}

int main(int argc, char **argv)
{
    struct statvfs disk;

    log_open("memmond-debuginfod");
    if (argc != 3 || !is_build_id(argv[2])) {
        log_error("usage: memmond-debuginfod CACHE BUILD-ID");
        return EXIT_FAILURE;
    }
    (void)mkdir(argv[1], 0700);
    CLEANUP(closep) int cache_fd = open(argv[1], O_DIRECTORY | O_CLOEXEC);
    if (cache_fd < 0 || fstatvfs(cache_fd, &disk) < 0 || setenv("DEBUGINFOD_CACHE_PATH", argv[1], 1) < 0) {
        log_error("cannot use %s: %m", argv[1]);
        return EXIT_UNREACHABLE;
    }
    trim_cache(cache_fd, argv[2]);
    setenv("DEBUGINFOD_TIMEOUT", "5", 0); /* seconds without progress; other names wait meanwhile */

    int64_t max_bytes = MIN(MAX_FILE_BYTES, (int64_t)((uint64_t)disk.f_bavail * disk.f_frsize / 2));
    debuginfod_client *client = debuginfod_begin();
    if (!client)
        return EXIT_UNREACHABLE;
    debuginfod_set_user_data(client, &max_bytes);
    debuginfod_set_progressfn(client, is_too_large);
    CLEANUP(closep) int fd = debuginfod_find_debuginfo(client, (const unsigned char *)argv[2], 0, NULL);
    debuginfod_end(client);
    return fd >= 0 ? EXIT_SUCCESS : fd == -ENOENT ? EXIT_FAILURE : EXIT_UNREACHABLE;
}
