/* The listening sockets: those that systemd passed, and those that the settings and flags ask for. */
#pragma once

#include "config/settings.h"
#include "daemon/socket-file.h"
#include "http/server.h"

typedef struct Sockets {
    int fds[SERVER_MAX_LISTENERS]; /* for HTTP; -1 once taken */
    size_t count;
    int agent_fd; /* likewise */
    SocketFile files[SERVER_MAX_LISTENERS + 1];
    size_t file_count;
    bool agents_expected; /* running programs may have looked for a daemon in this folder */
    char **passed_names;  /* of all that systemd passed, the stored tables included */
} Sockets;

#define SOCKETS_NONE ((Sockets){ .agent_fd = -1 })

/* Call sockets_done() whatever the result. NULL is the default directory. */
int sockets_open(Sockets *sockets, const AddressList *addresses, const char *runtime_directory, Error *error);
void sockets_done(Sockets *sockets);

/* Moves whoever listens on `old_fd` to `fd`, and closes the former. Takes over `fd`, also on failure. */
typedef int SocketReplacer(int old_fd, int fd, void *context);

/* Makes our own sockets again if their files have been removed. Those that were passed in are only warned of:
 * the manager would go on holding the old one, and hand that to the next daemon. Returns how many are
 * missing. */
unsigned sockets_repair(Sockets *sockets, SocketReplacer *replace, void *context);

/* Hands over the tables that came back from systemd's descriptor store. */
void sockets_restore_tables(const Sockets *sockets, Agents *agents);

/* Logs where a socket listens. */
void socket_announce(int fd, bool tls);
