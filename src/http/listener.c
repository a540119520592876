#include "http/listener.h"

#include <fcntl.h>
#include <math.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/nudge.h"

enum {
    /* Holds the request's headers, so it is their limit too. */
    CONNECTION_BYTES = 32 << 10,
    /* What the kernel holds for a reader that has stalled. Left to itself, TCP takes 4 MiB. */
    UNSENT_BYTES = 64 << 10,
    /* Between tries to accept a connection, while there are no descriptors. */
    ACCEPT_PAUSE_US = 100000,
};

struct Listener {
    const ListenerOptions *options;
    struct MHD_Daemon *daemon;
    int fd;
    sd_event_source *arrivals;
    sd_event_source *ready;
    sd_event_source *timer;
    bool local;
    bool loopback;
    bool starved;         /* the latest accept() failed */
    TunnelOptions tunnel; /* with no worker unless it has TLS */
    Clients clients;
};

static double monotonic_now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

static Outcome on_request(void *context, Connection *connection, const char *path, const char *method,
                          UNUSED const char *version, UNUSED const char *upload, size_t *upload_size,
                          void **request_state)
{
    const ListenerOptions *options = ((Listener *)context)->options;
    Request request = { connection, method, path, .client = client_of(connection) };

    /* Answering in the first call closes the connection. That is right only for a body, which no route reads.
     */
    if (!*request_state && !request_has_body(&request)) {
        *request_state = context;
        return MHD_YES;
    }
    *upload_size = 0;
    client_set_state(request.client, CLIENT_SERVED, monotonic_now());
    return options->answer(&request, options->context);
}

static void on_completed(void *context, Connection *connection, UNUSED void **state,
                         UNUSED enum MHD_RequestTerminationCode code)
{
    const ListenerOptions *options = ((Listener *)context)->options;
    Client *client = client_of(connection);

    client_set_state(client, CLIENT_IDLE, monotonic_now());
    options->completed(client, options->context);
    charge_release(&client->charge);
}

static void on_connection(void *context, Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    Clients *clients = &((Listener *)context)->clients;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        clients_remove(clients, *slot, monotonic_now());
        return;
    }
    Client *client = *slot = clients_find_new(
        clients, MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    client->connection = connection;
}

/* Any client can provoke these, so they are for debugging only. */
PRINTF_LIKE(2, 0) static void on_library_message(UNUSED void *context, const char *format, va_list arguments)
{
    char message[256];

    vsnprintf(message, sizeof message, format, arguments);
    log_debug("http: %s", text_trim(message));
}

static void set_option(int fd, int level, int name, int value)
{
    (void)setsockopt(fd, level, name, &value, sizeof value);
}

/* Not left to the library: out of descriptors it spins, or with a connection open stops accepting until that
 * one closes, which a scraper's never does. */
static int accept_client(Listener *listener)
{
    static const int flags = SOCK_CLOEXEC | SOCK_NONBLOCK;
    struct sockaddr_storage address = { 0 };
    socklen_t length = sizeof address;
    int pair[2] = { -1, -1 };

    if (listener->tunnel.worker && socketpair(AF_UNIX, SOCK_STREAM | flags, 0, pair) < 0)
        return -errno;
    CLEANUP(closep) int library_fd = pair[0], tunnel_fd = pair[1];
    int fd = accept4(listener->fd, (struct sockaddr *)&address, &length, flags);
    if (fd < 0)
        return -errno;
    if (!listener->local) {
        set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    }

    Tunnel *tunnel = NULL;
    if (tunnel_fd < 0)
        library_fd = fd;
    else if ((tunnel = tunnel_new(&listener->tunnel, fd, TAKE_FD(tunnel_fd))))
        set_option(library_fd, SOL_SOCKET, SO_SNDBUF, UNSENT_BYTES / 2);
    else
        return 0;

    Client *client = clients_add(&listener->clients, monotonic_now());
    client->fd = TAKE_FD(library_fd);
    client->tunnel = tunnel;
    client->local = listener->local;
    client->loopback = listener->loopback;
    /* On failure the library closes the socket, and may or may not have told of it. */
    if (MHD_add_connection(listener->daemon, client->fd, (struct sockaddr *)&address, length) == MHD_YES)
        listener->options->accepted(listener, listener->options->context);
    else if (client->state != CLIENT_NONE)
        clients_remove(&listener->clients, client, monotonic_now());
    return 0;
}

static void plan_next_run(Listener *listener)
{
    const Clients *clients = &listener->clients;
    double seconds = clients_sweep(&listener->clients, monotonic_now());
    MHD_UNSIGNED_LONG_LONG timeout_ms;

    if (MHD_get_timeout(listener->daemon, &timeout_ms) == MHD_YES)
        seconds = fmin(seconds, (double)timeout_ms / 1000);
    /* Switching a source on can fail, and is then tried again in the same way. */
    bool open = !listener->starved && clients->count < clients->limit;
    listener->starved |=
        sd_event_source_set_enabled(listener->arrivals, open ? SD_EVENT_ON : SD_EVENT_OFF) < 0;
    if (listener->starved)
        seconds = fmin(seconds, ACCEPT_PAUSE_US / 1e6);
    if (isfinite(seconds))
        sd_event_source_set_time_relative(listener->timer, (uint64_t)ceil(seconds * 1e6));
    sd_event_source_set_enabled(listener->timer, isfinite(seconds) ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static int run(Listener *listener, bool accepts)
{
    if (listener->local)
        nudge_set(true);
    if (accepts && listener->clients.count < listener->clients.limit) {
        int r = accept_client(listener);

        listener->starved = error_is_shortage(r) || r == -ENOBUFS;
    }
    MHD_run(listener->daemon);
    if (listener->local)
        nudge_set(false);
    plan_next_run(listener);
    listener->options->ran(listener->options->context);
    return 0;
}

void listener_run(Listener *listener)
{
    run(listener, false);
}

static int on_ready(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *listener)
{
    return run(listener, source == ((Listener *)listener)->arrivals);
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t time, void *listener)
{
    return run(listener, ((Listener *)listener)->starved);
}

static void on_tunnel_end(void *listener)
{
    listener_run(listener);
}

static struct MHD_Daemon *start_library(Listener *listener)
{
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG;

    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, listener,
        MHD_OPTION_EXTERNAL_LOGGER, on_library_message, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)listener->clients.limit,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, listener,
        MHD_OPTION_END);
    /* clang-format on */
}

static int watch(Listener *listener)
{
    sd_event *event = listener->options->event;
    int epoll_fd = MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int r = sd_event_add_io(event, &listener->ready, epoll_fd, EPOLLIN, on_ready, listener);

    if (r >= 0)
        r = sd_event_add_io(event, &listener->arrivals, listener->fd, EPOLLIN, on_ready, listener);
    return r < 0 ? r : sd_event_add_time(event, &listener->timer, CLOCK_MONOTONIC, 0, 1, on_timer, listener);
}

int listener_new(const ListenerOptions *options, int fd, unsigned descriptors, Listener **ret, Error *error)
{
    Listener *listener = calloc(1, sizeof *listener);
    Address address = { 0 };
    int r;

    if (!listener) {
        close(fd);
        return error_set(error, -ENOMEM, "out of memory");
    }
    (void)getsockname(fd, &address.any, &(socklen_t){ sizeof address });
    listener->options = options;
    listener->fd = fd;
    listener->local = address.any.sa_family == AF_UNIX;
    listener->loopback = address_is_loopback(&address);
    listener->tunnel = (TunnelOptions){ options->event, listener->local ? NULL : options->handshakes,
                                        on_tunnel_end, listener };
    listener->clients.budget = options->budget;
    listener->clients.limit =
        MIN(MAX(descriptors / (listener->tunnel.worker ? TUNNEL_DESCRIPTORS : 1), 1), MAX_CLIENTS);

    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 || !(listener->daemon = start_library(listener)))
        r = error_set(error, -EIO, "cannot start the HTTP server: %m");
    else if ((r = watch(listener)) < 0)
        error_set(error, r, "cannot watch the HTTP server: %s", strerror(-r));
    if (r < 0)
        listener_free(listener);
    else
        *ret = listener;
    return MIN(r, 0);
}

void listener_free(Listener *listener)
{
    sd_event_source_disable_unref(listener->arrivals);
    sd_event_source_disable_unref(listener->ready);
    sd_event_source_disable_unref(listener->timer);
    if (listener->daemon)
        MHD_stop_daemon(listener->daemon);
    clients_done(&listener->clients);
    close(listener->fd);
    free(listener);
}

Clients *listener_clients(Listener *listener)
{
    return &listener->clients;
}

int listener_socket(const Listener *listener)
{
    return listener->fd;
}

int listener_replace_socket(Listener *listener, int fd)
{
    int r = sd_event_source_set_io_fd(listener->arrivals, fd);

    close(r < 0 ? fd : listener->fd);
    if (r >= 0)
        listener->fd = fd;
    return MIN(r, 0);
}
