#include "http/clients.h"

#include <math.h>
#include <sys/socket.h>

#include "http/peer.h"

#define CLIENT_FOREACH(variable, clients) \
    for (__typeof__(&(clients)->items[0]) variable = (clients)->items; \
         (variable) < (clients)->items + (clients)->limit; (variable)++)

typedef struct Patience {
    double seconds;
    double crowded_seconds;
} Patience;

static const Patience patience[] = {
    [CLIENT_NONE] = { INFINITY, INFINITY },
    [CLIENT_NEW] = { 5, 1 },
    /* Longer than a request may wait for a JVM's collection. */
    [CLIENT_SERVED] = { 120, 5 },
    /* Longer than Prometheus's default of a minute between scrapes, so that its connection is reused. */
    [CLIENT_IDLE] = { 75, 75 },
    [CLIENT_CUT] = { INFINITY, INFINITY },
    [CLIENT_DRAINING] = { 30, 1 },
};

Client *clients_add(Clients *clients, double now)
{
    Client *client = clients->items;

    while (client->state != CLIENT_NONE)
        client++;
    *client = (Client){ CLIENT_NEW, -1, now, .charge.budget = clients->budget };
    if (++clients->count == clients->limit)
        clients->budget->health->bound_hits[BOUND_CONNECTIONS]++;
    return client;
}

Client *clients_find_new(Clients *clients, int fd)
{
    CLIENT_FOREACH (client, clients)
        if (client->state == CLIENT_NEW && client->fd == fd)
            return client;
    return NULL;
}

static void release(Clients *clients, Client *client)
{
    tunnel_free(client->tunnel);
    *client = (Client){ .state = CLIENT_NONE };
    clients->count--;
}

void clients_remove(Clients *clients, Client *client, double now)
{
    charge_release(&client->charge);
    if (client->tunnel && tunnel_is_relaying(client->tunnel))
        *client = (Client){ CLIENT_DRAINING, -1, now, .tunnel = client->tunnel };
    else
        release(clients, client);
}

void clients_done(Clients *clients)
{
    CLIENT_FOREACH (client, clients)
        if (client->state != CLIENT_NONE)
            release(clients, client);
}

Client *client_of(Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void client_set_state(Client *client, ClientState state, double now)
{
    if (client->state == CLIENT_CUT)
        return;
    client->state = state;
    client->since = now;
}

int client_user(Client *client, uid_t *ret)
{
    int r = client->identified ? 0 : peer_user(client_socket(client), &client->uid);

    if (r < 0)
        return r;
    client->identified = true;
    *ret = client->uid;
    return 0;
}

int client_socket(const Client *client)
{
    return client->tunnel ? tunnel_socket(client->tunnel) : client->fd;
}

void client_pause(Client *client)
{
    client->paused = true;
    MHD_suspend_connection(client->connection);
}

bool clients_resume(Clients *clients)
{
    bool resumed = false;

    CLIENT_FOREACH (client, clients) {
        if (!client->paused)
            continue;
        client->paused = false;
        MHD_resume_connection(client->connection);
        resumed = true;
    }
    return resumed;
}

bool clients_await_certificate(const Clients *clients)
{
    CLIENT_FOREACH (client, clients)
        if (client->tunnel && !tunnel_has_begun(client->tunnel))
            return true;
    return false;
}

void clients_begin_handshakes(Clients *clients, Tls *tls)
{
    CLIENT_FOREACH (client, clients)
        if (client->tunnel && !tunnel_has_begun(client->tunnel))
            tunnel_begin(client->tunnel, tls);
}

bool clients_are_waiting(const Clients *clients)
{
    CLIENT_FOREACH (client, clients)
        if (client->paused || (client->tunnel && tunnel_is_waiting(client->tunnel)))
            return true;
    return false;
}

/* The library then sees the end of the stream, and closes the connection in its own way. */
static void cut(Clients *clients, Client *client)
{
    if (client->state != CLIENT_IDLE)
        clients->budget->health->bound_hits[BOUND_SLOW_CLIENTS]++;
    if (client->state == CLIENT_DRAINING) {
        release(clients, client);
        return;
    }
    shutdown(client->fd, SHUT_RDWR);
    client->state = CLIENT_CUT;
}

/* One that waits for us is not to blame. */
static bool waits_for_us(const Client *client)
{
    return (client->tunnel && tunnel_is_waiting(client->tunnel)) ||
           (client->state == CLIENT_SERVED &&
            MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_SUSPENDED)->suspended);
}

/* Clients that ask again and again are never late, and could hold every place. */
static void make_room(Clients *clients)
{
    Client *idlest = NULL;

    CLIENT_FOREACH (client, clients) {
        if (client->state == CLIENT_CUT || client->state == CLIENT_DRAINING)
            return;
        if (client->state == CLIENT_IDLE && (!idlest || client->since < idlest->since))
            idlest = client;
    }
    if (idlest)
        cut(clients, idlest);
}

double clients_sweep(Clients *clients, double now)
{
    bool crowded = clients->count >= clients->limit, is_short = budget_is_short(clients->budget);
    double next = INFINITY;

    CLIENT_FOREACH (client, clients) {
        const Patience *allowed = &patience[client->state];
        bool strict = (crowded || (is_short && client->state == CLIENT_SERVED)) && !waits_for_us(client);
        double left = client->since - now + (strict ? allowed->crowded_seconds : allowed->seconds);

        if (client->state == CLIENT_DRAINING && !tunnel_is_relaying(client->tunnel))
            release(clients, client);
        else if (left <= 0)
            cut(clients, client);
        else
            next = fmin(next, left);
    }
    if (clients->count >= clients->limit)
        make_room(clients);
    return next;
}
