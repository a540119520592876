/* The listening sockets: those that systemd passed, and those that the settings and flags ask for. */
#pragma once

#include <sys/un.h>

#include "config/settings.h"
#include "http/server.h"

typedef struct Sockets {
    int fds[SERVER_MAX_LISTENERS]; /* -1 once taken */
    size_t count;
    char own_path[sizeof((struct sockaddr_un *)NULL)->sun_path]; /* api.sock, if we made it */
} Sockets;

/* Start from `{ 0 }`, and call sockets_done() whatever the result. NULL is the default directory. */
int sockets_open(Sockets *sockets, const AddressList *addresses, const char *runtime_directory, Error *error);
void sockets_done(Sockets *sockets);

/* Logs where a socket listens. */
void socket_announce(int fd);
