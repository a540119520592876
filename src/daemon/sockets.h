/* The listening sockets: those that systemd passed, and those that the settings and flags ask for. */
#pragma once

#include <sys/un.h>

#include "config/settings.h"
#include "http/server.h"

typedef struct Sockets {
    int fds[SERVER_MAX_LISTENERS]; /* for HTTP; -1 once taken */
    size_t count;
    int agent_fd;               /* likewise */
    struct sockaddr_un made[2]; /* the sockets that are ours to remove */
    size_t made_count;
    bool agents_expected; /* running programs may have looked for a daemon in this folder */
    char **passed_names;  /* of all that systemd passed, the stored tables included */
} Sockets;

#define SOCKETS_NONE ((Sockets){ .agent_fd = -1 })

/* Call sockets_done() whatever the result. NULL is the default directory. */
int sockets_open(Sockets *sockets, const AddressList *addresses, const char *runtime_directory, Error *error);
void sockets_done(Sockets *sockets);

/* Hands over the tables that came back from systemd's descriptor store. */
void sockets_restore_tables(const Sockets *sockets, Agents *agents);

/* Logs where a socket listens. */
void socket_announce(int fd, bool tls);
