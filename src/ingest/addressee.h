/* Whether a table that was found in a process, and not offered, is meant for this daemon. */
#pragma once

#include <sys/stat.h>

#include "procfs/slow.h"

/* This daemon, as agents reach it. */
typedef struct Addressee {
    dev_t device; /* of agent.sock */
    ino_t inode;
    uint64_t stamp;     /* the same for each daemon that listens at that place; 0 if there is no socket */
    bool takes_unnamed; /* tables that name neither a socket nor a daemon */
} Addressee;

/* `socket_fd` listens on agent.sock, or is negative. */
Addressee addressee_from_socket(int socket_fd, bool takes_unnamed);

/* For a table that was offered; one that was found may have been another's. It lets a successor know the
 * table even if the process can no longer reach the socket, as after chroot(). */
void addressee_stamp_table(const Addressee *addressee, int table_fd);

/* Returns 1, 0, or a shortage as a negative errno. It follows the process's paths, which may hang, so never
 * call it on the event loop. */
int addressee_owns_table(const Addressee *addressee, int table_fd, int procfs_fd,
                         const ProcIdentity *identity);
