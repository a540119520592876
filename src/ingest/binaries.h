/* The open files of a module: its binary and debug files, which come from the helper. They are fetched and
 * closed on workers, since a file system may hang in either, and shared by all who have the same files. */
#pragma once

#include <systemd/sd-event.h>

#include "base/worker.h"
#include "helper/operations/binary.h"
#include "model/profile.h"

typedef struct Binaries Binaries;

/* Read-only to its users. The descriptors are above those on which the symbolizer gets them. */
typedef struct Binary {
    Job closing;
    Binaries *owner;
    unsigned references;
    uint64_t key;
    BinaryResult facts;
    size_t fd_count;
    int fds[HELPER_MAX_FDS];
} Binary;

/* Returns NULL for lack of memory or descriptors. Free it after the last reference has gone. With
 * `tries_paths`, a file of root's whose process has gone is opened by file_open_named(). */
Binaries *binaries_new(sd_event *event, const char *procfs_path, bool tries_paths);
void binaries_free(Binaries *binaries);

/* `binary` is NULL if `status` is an error of binary_operation. Take a reference to keep it. */
typedef void BinaryFetched(Binary *binary, int status, uint64_t tag, void *context);

/* Returns 0, and then calls `done` later on the loop, or a negative errno. */
int binaries_fetch(Binaries *binaries, ProcIdentity process, const Module *module, BinaryFetched *done,
                   uint64_t tag, void *context);

/* Replaces a worker that is stuck. Call at each poll. */
void binaries_poll(Binaries *binaries);

size_t binaries_open_descriptors(const Binaries *binaries);

/* Both pass NULL by, and the second returns NULL. */
Binary *binary_ref(Binary *binary);
Binary *binary_unref(Binary *binary);
