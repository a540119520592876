#include "http/clients.h"

#include <math.h>
#include <sys/socket.h>

typedef struct Patience {
    double seconds;
    double crowded_seconds;
} Patience;

static const Patience patience[] = {
    [CLIENT_NEW] = { 5, 1 },
    /* Longer than a request may wait for a JVM's collection. */
    [CLIENT_SERVED] = { 120, 5 },
    /* Longer than Prometheus's default of a minute between scrapes, so that its connection is reused. */
    [CLIENT_IDLE] = { 75, 75 },
    [CLIENT_CUT] = { INFINITY, INFINITY },
};

static Client *find(Clients *clients, const Connection *connection)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i].connection == connection)
            return &clients->items[i];
    return NULL;
}

void clients_add(Clients *clients, Connection *connection, double now)
{
    if (clients->count < MAX_CLIENTS)
        clients->items[clients->count++] = (Client){ connection, CLIENT_NEW, now };
    if (clients->count == clients->limit)
        clients->health->bound_hits[BOUND_CONNECTIONS]++;
}

void clients_remove(Clients *clients, const Connection *connection)
{
    Client *client = find(clients, connection);

    if (client)
        *client = clients->items[--clients->count];
}

void clients_set_state(Clients *clients, const Connection *connection, ClientState state, double now)
{
    Client *client = find(clients, connection);

    if (client && client->state != CLIENT_CUT)
        *client = (Client){ client->connection, state, now };
}

/* The library then sees the end of the stream, and closes the connection in its own way. */
static void cut(Clients *clients, Client *client)
{
    shutdown(MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
             SHUT_RDWR);
    if (client->state != CLIENT_IDLE)
        clients->health->bound_hits[BOUND_SLOW_CLIENTS]++;
    client->state = CLIENT_CUT;
}

/* One that waits for us is not to blame. */
static bool is_suspended(const Client *client)
{
    return client->state == CLIENT_SERVED &&
           MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_SUSPENDED)->suspended;
}

/* Clients that ask again and again are never late, and could hold every place. */
static void make_room(Clients *clients)
{
    Client *idlest = NULL;

    for (Client *client = clients->items; client < clients->items + clients->count; client++) {
        if (client->state == CLIENT_CUT)
            return;
        if (client->state == CLIENT_IDLE && (!idlest || client->since < idlest->since))
            idlest = client;
    }
    if (idlest)
        cut(clients, idlest);
}

bool clients_any_new(const Clients *clients)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i].state == CLIENT_NEW)
            return true;
    return false;
}

double clients_sweep(Clients *clients, double now)
{
    bool crowded = clients->count >= clients->limit;
    double next = INFINITY;

    for (Client *client = clients->items; client < clients->items + clients->count; client++) {
        const Patience *allowed = &patience[client->state];
        double left = client->since - now +
                      (crowded && !is_suspended(client) ? allowed->crowded_seconds : allowed->seconds);

        if (left <= 0)
            cut(clients, client);
        else
            next = fmin(next, left);
    }
    if (crowded)
        make_room(clients);
    return next;
}
