/* Marks this daemon, so that it can tell whether a table that was found in a process is meant for it. */
#pragma once

#include <limits.h>

#include "helper/operations/tables.h"

/* `socket_fd` listens on agent.sock, or is negative. */
Addressee addressee_from_socket(int socket_fd, bool takes_unnamed);

/* The runtime folder that the socket is in, from the root; empty if it is not at AGENT_SOCKET_NAME in any. */
void addressee_find_folder(int socket_fd, char ret[static PATH_MAX]);

/* For a table that was offered; one that was found may have been another's. It lets a successor know the
 * table even if the process can no longer reach the socket, as after chroot(). */
void addressee_stamp_table(const Addressee *addressee, int table_fd);
