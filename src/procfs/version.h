/* What tells one release of a running program from another. `directory_fd` is its folder in /proc. These may
 * hang, as in slow.h. */
#pragma once

enum {
    VERSION_SIZE = 48
};

/* Its program file's build ID, or else a mark of that file's size and time. */
void version_of_file(int file_fd, char ret[static VERSION_SIZE]);

/* A mark of the layers under its root, if that is an overlay as in a container. Otherwise it is empty. */
void version_of_image(int directory_fd, char ret[static VERSION_SIZE]);

/* The same from the text of its mountinfo, which it changes. */
void version_from_mounts(char *mountinfo, char ret[static VERSION_SIZE]);
