/* The file by which a listening Unix socket is reached. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

typedef struct SocketFile {
    struct sockaddr_un address;
    int fd; /* not owned */
    dev_t device;
    ino_t inode;
    bool passed;           /* so it is the service manager's to make and remove */
    const char *directory; /* as given to socket_file_listen() */
    const char *name;
    bool reported; /* that it is missing */
} SocketFile;

/* Makes the folders and the socket, and returns its descriptor. NULL is the default directory. The strings
 * must last. */
int socket_file_listen(const char *given_directory, const char *name, SocketFile *ret, Error *error);

/* The same for one whose file has been removed, through the keeper if there is one. */
int socket_file_listen_again(const SocketFile *old, SocketFile *ret, Error *error);

/* Describes a socket that was passed in. Returns false if it has no file that this process could see. */
bool socket_file_adopt(int fd, SocketFile *ret);

/* Whether its path leads to nothing, or to another file. */
bool socket_file_is_missing(const SocketFile *file);

/* Removes it, if it is ours. */
void socket_file_remove(const SocketFile *file);
