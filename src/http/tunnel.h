/* TLS between a client and the HTTP library, which gets plain text through a pair of sockets. The library
 * would do the handshakes on the loop, where a hundred signatures take a second; here they run on a worker.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/worker.h"
#include "http/tls.h"

enum {
    TUNNEL_DESCRIPTORS = 3
};

typedef struct Tunnel Tunnel;

typedef struct TunnelOptions {
    sd_event *event;
    Worker *worker;
    void (*ended)(void *context); /* called from the loop when a tunnel has nothing more to relay */
    void *context;
} TunnelOptions;

/* Takes over the client's socket and one of the pair, also when it returns NULL for lack of memory. The
 * options must outlive it. */
Tunnel *tunnel_new(const TunnelOptions *options, int outer_fd, int inner_fd);

/* During a step of the handshake, that is put off until the worker is collected. */
void tunnel_free(Tunnel *tunnel);

/* Starts the handshake. */
void tunnel_begin(Tunnel *tunnel, Tls *tls);
bool tunnel_has_begun(const Tunnel *tunnel);

/* Whether the next move is the daemon's: it has not begun, or a step of its handshake is with the worker. */
bool tunnel_is_waiting(const Tunnel *tunnel);
bool tunnel_is_relaying(const Tunnel *tunnel);

/* The client's. */
int tunnel_socket(const Tunnel *tunnel);
