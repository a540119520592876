#include "http/server.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/abstract.h>
#include <math.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/clients.h"
#include "http/nudge.h"
#include "http/passwords.h"
#include "http/routes.h"

enum {
    /* Holds the request's headers, so it is their limit too. */
    CONNECTION_BYTES = 32 << 10,
    /* Between looks for a JVM agent's answer, or for a verdict on a password. */
    LOOK_US = 20000,
    /* Also slows the replies to others, by this for each 16 KiB. */
    HANDSHAKE_PAUSE_MS = 3,
    /* Between tries to accept a connection, while there are no descriptors. */
    ACCEPT_PAUSE_US = 100000,
};

typedef struct Listener {
    Server *server;
    struct MHD_Daemon *daemon;
    int fd;
    sd_event_source *arrivals;
    sd_event_source *ready;
    sd_event_source *timer;
    bool local; /* a Unix socket, which has no TLS and asks for no password */
    bool tls;
    bool starved; /* the latest accept() failed */
    Clients clients;
} Listener;

struct Server {
    sd_event *event;
    Model *model;
    Access *access;
    Passwords *passwords; /* NULL until one is needed */
    Routes routes;
    sd_event_source *look_timer;
    Listener *listeners[SERVER_MAX_LISTENERS];
    size_t count;
};

static void refresh_access(Server *server)
{
    Health *health = &server->model->health;

    access_refresh(server->access, clock_since_boot());
    server->model->generation += health->access_failed != server->access->failed;
    health->access_failed = server->access->failed;
}

static bool admit(Server *server, const Request *request, Outcome *ret)
{
    refresh_access(server);

    const Accounts *accounts = access_accounts(server->access);
    if (!accounts)
        return true;
    if (!server->passwords)
        server->passwords = passwords_new(&server->model->health);
    return server->passwords && passwords_admit(server->passwords, accounts, request, ret);
}

static Outcome on_request(void *context, Connection *connection, const char *path, const char *method,
                          UNUSED const char *version, UNUSED const char *upload, size_t *upload_size,
                          void **request_state)
{
    Listener *listener = context;
    Request request = { connection, method, path, .local = listener->local };
    Outcome outcome = MHD_NO;

    /* Answering in the first call closes the connection. That is right only for a body, which no route reads.
     */
    if (!*request_state && !request_has_body(&request)) {
        *request_state = listener;
        return MHD_YES;
    }
    *upload_size = 0;
    clients_set_state(&listener->clients, connection, CLIENT_SERVED, clock_seconds(CLOCK_MONOTONIC));
    if (!listener->local && !admit(listener->server, &request, &outcome))
        return outcome;
    return routes_reply(&listener->server->routes, &request);
}

static void on_completed(void *context, Connection *connection, UNUSED void **state,
                         UNUSED enum MHD_RequestTerminationCode code)
{
    Listener *listener = context;

    clients_set_state(&listener->clients, connection, CLIENT_IDLE, clock_seconds(CLOCK_MONOTONIC));
    routes_forget(&listener->server->routes, connection);
    if (listener->server->passwords)
        passwords_forget(listener->server->passwords, connection);
}

static void on_connection(void *context, Connection *connection, void **tls,
                          enum MHD_ConnectionNotificationCode code)
{
    Listener *listener = context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        clients_remove(&listener->clients, connection);
        tls_unref(*tls); /* its session has been freed by now */
        return;
    }
    clients_add(&listener->clients, connection, clock_seconds(CLOCK_MONOTONIC));
    if (listener->tls) {
        refresh_access(listener->server);
        *tls =
            tls_attach(listener->server->access->tls,
                       MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
    }
}

/* The library will not start without a source of certificates, though tls_attach() replaces it. */
static int offer_no_certificate(UNUSED gnutls_session_t session, UNUSED const gnutls_datum_t *issuers,
                                UNUSED int issuer_count, UNUSED const gnutls_pk_algorithm_t *algorithms,
                                UNUSED int algorithm_count, UNUSED gnutls_pcert_st **certificates,
                                UNUSED unsigned *certificate_count, UNUSED gnutls_privkey_t *key)
{
    return -1;
}

/* Any client can provoke these, so they are for debugging only. */
PRINTF_LIKE(2, 0) static void on_library_message(UNUSED void *context, const char *format, va_list arguments)
{
    char message[256];

    vsnprintf(message, sizeof message, format, arguments);
    log_debug("http: %s", text_trim(message));
}

static void plan_look(Server *server)
{
    bool waiting = collect_is_waiting(&server->routes.collects) ||
                   (server->passwords && passwords_are_waiting(server->passwords));

    if (waiting && sd_event_source_get_enabled(server->look_timer, NULL) == 0) {
        sd_event_source_set_time_relative(server->look_timer, LOOK_US);
        sd_event_source_set_enabled(server->look_timer, SD_EVENT_ONESHOT);
    }
}

/* Not left to the library: out of descriptors it spins, or with a connection open stops accepting until that
 * one closes, which a scraper's never does. */
static void accept_client(Listener *listener)
{
    struct sockaddr_storage address = { 0 };
    socklen_t length = sizeof address;
    int fd = accept4(listener->fd, (struct sockaddr *)&address, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);

    listener->starved = fd < 0 && (error_is_shortage(-errno) || errno == ENOBUFS);
    if (fd >= 0)
        MHD_add_connection(listener->daemon, fd, (struct sockaddr *)&address, length);
}

static int run_listener(Listener *listener, bool accepts)
{
    const Clients *clients = &listener->clients;
    MHD_UNSIGNED_LONG_LONG timeout_ms;

    if (listener->local)
        nudge_set(true);
    if (accepts && clients->count < clients->limit)
        accept_client(listener);
    MHD_run(listener->daemon);
    if (listener->local)
        nudge_set(false);
    plan_look(listener->server);

    double seconds = clients_sweep(&listener->clients, clock_seconds(CLOCK_MONOTONIC));
    /* The library takes a handshake that waits for its client to be ready, and would have the loop spin. */
    unsigned least_ms = listener->tls && clients_any_new(&listener->clients) ? HANDSHAKE_PAUSE_MS : 0;
    if (MHD_get_timeout(listener->daemon, &timeout_ms) == MHD_YES)
        seconds = fmin(seconds, (double)MAX(timeout_ms, least_ms) / 1000);
    /* Switching a source on can fail, and is then tried again in the same way. */
    bool open = !listener->starved && clients->count < clients->limit;
    listener->starved |=
        sd_event_source_set_enabled(listener->arrivals, open ? SD_EVENT_ON : SD_EVENT_OFF) < 0;
    if (listener->starved)
        seconds = fmin(seconds, ACCEPT_PAUSE_US / 1e6);
    if (isfinite(seconds))
        sd_event_source_set_time_relative(listener->timer, (uint64_t)ceil(seconds * 1e6));
    sd_event_source_set_enabled(listener->timer, isfinite(seconds) ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
    return 0;
}

static int on_ready(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *listener)
{
    return run_listener(listener, source == ((Listener *)listener)->arrivals);
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t time, void *listener)
{
    return run_listener(listener, ((Listener *)listener)->starved);
}

static bool resume(Server *server, double now)
{
    bool resumed = server->passwords && passwords_resume(server->passwords, now);

    return routes_resume(&server->routes, now) || resumed;
}

void server_tend(Server *server)
{
    /* The library goes on with a resumed request only in its next run. */
    if (resume(server, clock_since_boot()))
        for (size_t i = 0; i < server->count; i++)
            run_listener(server->listeners[i], false);
    plan_look(server);
}

static int on_look_timer(UNUSED sd_event_source *source, UNUSED uint64_t time, void *server)
{
    server_tend(server);
    return 0;
}

Server *server_new(const ServerOptions *options)
{
    Server *server = malloc(sizeof *server);
    Model *model = options->model;

    if (!server)
        return NULL;
    *server = (Server){ .event = options->event,
                        .model = model,
                        .access = options->access,
                        .routes = { model, options->archive,
                                    .heaps = { model, options->agents, .symbols = options->symbols },
                                    .collects = { model, .agents = options->agents } } };
    if (sd_event_add_time(server->event, &server->look_timer, CLOCK_MONOTONIC, 0, 1, on_look_timer, server) <
        0) {
        free(server);
        return NULL;
    }
    return server;
}

void server_free(Server *server)
{
    if (!server)
        return;
    resume(server, INFINITY); /* the library aborts if it is stopped with any suspended */
    sd_event_source_disable_unref(server->look_timer);
    for (size_t i = 0; i < server->count; i++) {
        sd_event_source_disable_unref(server->listeners[i]->arrivals);
        sd_event_source_disable_unref(server->listeners[i]->ready);
        sd_event_source_disable_unref(server->listeners[i]->timer);
        MHD_stop_daemon(server->listeners[i]->daemon);
        close(server->listeners[i]->fd);
        free(server->listeners[i]);
    }
    passwords_free(server->passwords);
    scrape_cache_clear(&server->routes.scrapes);
    free(server);
}

static struct MHD_Daemon *start_library(Listener *listener)
{
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     (listener->tls ? MHD_USE_TLS : 0);

    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, listener,
        MHD_OPTION_EXTERNAL_LOGGER, on_library_message, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)listener->clients.limit,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, listener,
        listener->tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, offer_no_certificate,
        MHD_OPTION_END);
    /* clang-format on */
}

int server_add_listener(Server *server, int given_fd, unsigned max_connections, Error *error)
{
    CLEANUP(closep) int fd = given_fd;
    CLEANUP(freep) Listener *fresh = server->count < SERVER_MAX_LISTENERS ? calloc(1, sizeof *fresh) : NULL;

    if (!fresh)
        return error_set(error, -ENOMEM, "no room for another socket to listen on");
    fresh->server = server;
    fresh->local = sd_is_socket(fd, AF_UNIX, 0, -1) > 0;
    fresh->tls = !fresh->local && server->access->tls;
    fresh->clients.health = &server->model->health;
    fresh->clients.limit = MIN(max_connections, MAX_CLIENTS);
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 || !(fresh->daemon = start_library(fresh)))
        return error_set(error, -EIO, "cannot start the HTTP server: %m");
    fresh->fd = TAKE_FD(fd);

    Listener *listener = server->listeners[server->count++] = TAKE_POINTER(fresh);
    int epoll_fd = MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int r = sd_event_add_io(server->event, &listener->ready, epoll_fd, EPOLLIN, on_ready, listener);
    if (r >= 0)
        r = sd_event_add_io(server->event, &listener->arrivals, listener->fd, EPOLLIN, on_ready, listener);
    if (r >= 0)
        r = sd_event_add_time(server->event, &listener->timer, CLOCK_MONOTONIC, 0, 1, on_timer, listener);
    return r < 0 ? error_set(error, r, "cannot watch the HTTP server: %s", strerror(-r)) : 0;
}
