/* One listening socket, its connections, and the instance of libmicrohttpd that parses their requests. */
#pragma once

#include "base/error.h"
#include "http/request.h"

typedef struct Listener Listener;

typedef struct ListenerOptions {
    sd_event *event;
    Budget *budget;
    Worker *handshakes; /* NULL for plain HTTP */

    Outcome (*answer)(Request *request, void *context);
    void (*completed)(const Client *client, void *context); /* after each request, however it ended */
    void (*accepted)(Listener *listener, void *context);
    void (*ran)(void *context);
    void *context;
} ListenerOptions;

/* Takes over the socket, also on failure. `descriptors` is how many its connections may take. The options
 * must outlive it. */
int listener_new(const ListenerOptions *options, int fd, unsigned descriptors, Listener **ret, Error *error);

/* No request may be suspended, or the library aborts. */
void listener_free(Listener *listener);

/* The library goes on with a resumed request only in its next run. */
void listener_run(Listener *listener);

Clients *listener_clients(Listener *listener);
int listener_socket(const Listener *listener);

/* Keeps the clients. Takes over the socket, also on failure. */
int listener_replace_socket(Listener *listener, int fd);
