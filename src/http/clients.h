/* The connections of one listener, and their deadlines. The library's own timeout measures only silence, so a
 * client that drips its request, or sips its reply, could hold a connection for ever, and a few of them all.
 */
#pragma once

#include <microhttpd.h>

#include "http/budget.h"
#include "http/tunnel.h"

typedef struct MHD_Connection Connection;

enum {
    MAX_CLIENTS = 128
};

typedef enum ClientState {
    CLIENT_NONE, /* a free slot */
    CLIENT_NEW,  /* no request is complete yet */
    CLIENT_SERVED,
    CLIENT_IDLE, /* until its next request is complete */
    CLIENT_CUT,
    CLIENT_DRAINING, /* the library has closed it, and its tunnel has the last of a reply to send */
} ClientState;

typedef struct Client {
    ClientState state;
    int fd; /* the library's */
    double since;
    Connection *connection;
    Tunnel *tunnel; /* NULL without TLS */
    bool local;     /* on a Unix socket, which has no TLS and asks for no password */
    bool loopback;  /* on a TCP port that only this host can reach */
    bool paused;
    bool identified;
    uid_t uid;
    Charge charge; /* for the reply in hand */
} Client;

typedef struct Clients {
    Budget *budget;
    size_t limit; /* at most MAX_CLIENTS */
    size_t count;
    Client items[MAX_CLIENTS];
} Clients;

/* There must be room. */
Client *clients_add(Clients *clients, double now);
Client *clients_find_new(Clients *clients, int fd);

/* Call when the library has closed the connection, or has not taken it. */
void clients_remove(Clients *clients, Client *client, double now);
void clients_done(Clients *clients);

Client *client_of(Connection *connection);
void client_set_state(Client *client, ClientState state, double now);

/* The socket that the client connected to. */
int client_socket(const Client *client);

/* As peer_user(). */
int client_user(Client *client, uid_t *ret);

/* Suspends a request until the next clients_resume(), after which it is handled afresh. */
void client_pause(Client *client);

/* Returns whether any was paused. */
bool clients_resume(Clients *clients);

bool clients_await_certificate(const Clients *clients);
void clients_begin_handshakes(Clients *clients, Tls *tls);

/* Whether a request is paused, or a handshake waits for the daemon. */
bool clients_are_waiting(const Clients *clients);

/* Cuts off those that are late. While every place is taken or the budget is short it is stricter, so that a
 * newcomer gets a turn. Returns the seconds until it should be called again, or INFINITY. */
double clients_sweep(Clients *clients, double now);
