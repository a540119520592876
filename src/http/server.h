/* HTTP on the event loop: one libmicrohttpd instance for each listening socket. What could hold the loop up
 * goes to workers. */
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"
#include "history/store.h"
#include "http/access.h"
#include "incident/store.h"
#include "ingest/addressee.h"
#include "ingest/agents.h"
#include "ingest/symbols.h"
#include "why/surveyor.h"

enum {
    SERVER_MAX_LISTENERS = 16
};

typedef struct Server Server;

typedef struct ServerOptions {
    sd_event *event;
    Model *model;
    Access *access;
    Agents *agents;
    Symbols *symbols;
    const IncidentStore *incident_store;
    const char *procfs_path;
    Surveyor *surveyor;
    const Addressee *addressee; /* these two must outlive the server */
    const char *agent_folder;
    HistoryStore *history;
} ServerOptions;

Server *server_new(const ServerOptions *options);
void server_free(Server *server);

/* Takes over a listening socket, also on failure. `descriptors` is how many its connections may take. */
int server_add_listener(Server *server, int fd, unsigned descriptors, Error *error);

/* Listens on `fd` in place of `old_fd`, which it closes, and keeps the clients. Takes over `fd` likewise. */
int server_replace_listener(Server *server, int old_fd, int fd);

/* Call after each poll, and each time that a look-up of symbols has ended. */
void server_advance(Server *server);
