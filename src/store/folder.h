/* An open folder that can tell when it has been removed or moved. */
#pragma once

#include <limits.h>
#include <stdbool.h>

typedef struct Folder {
    int fd;                  /* -1 while it is closed */
    unsigned generation;     /* rises each time that it is opened */
    char location[PATH_MAX]; /* when it was opened; empty if the kernel would not say */
} Folder;

#define FOLDER_CLOSED ((Folder){ .fd = -1 })

/* Returns 0 or a negative errno. */
int folder_open(Folder *folder, int parent_fd, const char *path);
void folder_adopt(Folder *folder, int fd);
void folder_close(Folder *folder);

/* It asks only the kernel's cache of names, so a file system that hangs cannot hold it up. */
bool folder_is_lost(const Folder *folder);

static inline bool folder_is_open(const Folder *folder)
{
    return folder->fd >= 0;
}
