/* Opens files as a user would see them from inside a root folder, which links and ".." cannot leave. */
#pragma once

#include <limits.h>

#include "procfs/owner.h"

typedef struct Tree {
    int root_fd;
    Owner owner;
} Tree;

/* Returns a descriptor for reading a regular file, or a negative errno; nothing else is ever opened.
 * `ret_real_path` is the file's path in the tree, without links. */
int tree_open(const Tree *tree, const char *path, char ret_real_path[static PATH_MAX]);

/* Likewise for the file that an O_PATH descriptor names, whichever folders lead to it. */
int tree_reopen(const Owner *owner, int path_fd);

/* Returns a descriptor for listing a folder, or a negative errno. */
int tree_open_folder(const Tree *tree, const char *path);
