/* Deadlines for the connections of one listener. The library's own timeout measures only silence, so a client
 * that drips its request, or sips its reply, could hold a connection for ever, and a few of them all. */
#pragma once

#include "http/reply.h"
#include "model/health.h"

enum {
    MAX_CLIENTS = 128
};

typedef enum ClientState {
    CLIENT_NEW, /* no request is complete yet */
    CLIENT_SERVED,
    CLIENT_IDLE, /* until its next request is complete */
    CLIENT_CUT,
} ClientState;

typedef struct Client {
    Connection *connection;
    ClientState state;
    double since;
} Client;

typedef struct Clients {
    Health *health;
    size_t limit; /* at most MAX_CLIENTS */
    size_t count;
    Client items[MAX_CLIENTS];
} Clients;

void clients_add(Clients *clients, Connection *connection, double now);
void clients_remove(Clients *clients, const Connection *connection);
void clients_set_state(Clients *clients, const Connection *connection, ClientState state, double now);

bool clients_any_new(const Clients *clients);

/* Cuts off those that are late. While every place is taken it is stricter, so that a newcomer gets one.
 * Returns the seconds until it should be called again, or INFINITY. */
double clients_sweep(Clients *clients, double now);
