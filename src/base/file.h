/* Reading whole files and listing folders. Errors are negative errno. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/buffer.h"

/* One read from the start, which is the whole of a /proc or cgroup file that fits. Terminates the text and
 * returns its length; `size - 1` means that there may be more. */
ssize_t file_read_once(int fd, char *text, size_t size);
ssize_t file_read_once_at(int directory_fd, const char *path, char *text, size_t size);

/* Returns -EBADMSG if the file ends too soon. */
int file_read_exactly(int fd, void *output, size_t length, size_t offset);

/* Returns the elements and a spare one of zeros, to be freed, or NULL. */
void *file_read_array(int fd, size_t offset, size_t count, size_t size);

/* Appends a file to `contents`. Returns -EFBIG if it is longer than `max_bytes`. */
int file_read_all(int fd, size_t max_bytes, Buffer *contents);
int file_read_all_at(int directory_fd, const char *path, size_t max_bytes, Buffer *contents);

/* Opens a file that the operator has named, for reading and without blocking. If this user may not, the
 * opener that was set, if any, is asked. Set it before there are threads. */
typedef int FileOpener(const char *path);
int file_open_named(const char *path);
void file_set_opener(FileOpener *opener);

/* Writes NAME.new, syncs it and renames it, so that a crash leaves the old file or the new one. */
int file_replace(int directory_fd, const char *name, const void *data, size_t length);

/* Calls `visit` for each entry but "." and "..", and stops at its first non-zero result, which it returns.
 * It needs no new descriptor and no heap, so it works when both have run out. */
typedef int DirectoryVisitor(const struct dirent64 *entry, void *context);
int directory_list(int directory_fd, DirectoryVisitor *visit, void *context);

/* Like `mkdir -p`. If a parent cannot be made, the error is that parent's. */
int directory_create(const char *path, mode_t mode);
