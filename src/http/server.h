/* HTTP on the event loop: one libmicrohttpd instance for each listening socket, and no threads. */
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"
#include "ingest/agents.h"
#include "ingest/symbols.h"
#include "store/archive.h"

enum {
    SERVER_MAX_LISTENERS = 16,
    SERVER_MAX_CONNECTIONS = 128, /* for each listener */
};

typedef struct Server Server;

Server *server_new(sd_event *event, Model *model, Agents *agents, Symbols *symbols, const Archive *archive);
void server_free(Server *server);

/* Takes over a listening socket, also on failure. */
int server_add_listener(Server *server, int fd, unsigned max_connections, Error *error);

/* Call after each poll, and each time that a look-up of symbols has ended. */
void server_tend(Server *server);
