#include "http/server.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/nudge.h"
#include "http/routes.h"

enum {
    /* Until a first request is complete. The library can miss a hang-up that comes with half of one. */
    FIRST_REQUEST_SECONDS = 5,
    /* After that: longer than Prometheus's default of a minute between scrapes, so that its connection is
     * reused. */
    IDLE_TIMEOUT_SECONDS = 75,
    /* Holds the request's headers, so it is their limit too. */
    CONNECTION_BYTES = 32 << 10,
    /* Between looks for a JVM agent's answer. */
    COLLECT_LOOK_US = 20000,
};

typedef struct Listener {
    Server *server;
    struct MHD_Daemon *daemon;
    sd_event_source *ready;
    sd_event_source *timer;
    unsigned connections;
    unsigned max_connections;
    bool local;
    bool connection_closed;
} Listener;

struct Server {
    sd_event *event;
    Health *health;
    Routes routes;
    sd_event_source *collect_timer;
    Listener listeners[SERVER_MAX_LISTENERS];
    size_t count;
};

static Outcome on_request(void *context, Connection *connection, const char *path, const char *method,
                          UNUSED const char *version, UNUSED const char *upload, size_t *upload_size,
                          void **request_state)
{
    Server *server = context;
    Request request = { connection, method, path, .count = 0 };

    /* Answering in the first call closes the connection. That is right only for a body, which no route reads.
     */
    if (!*request_state && !request_has_body(&request)) {
        *request_state = server;
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_SECONDS);
        return MHD_YES;
    }
    *upload_size = 0;
    return routes_reply(&server->routes, &request);
}

static void on_completed(void *context, Connection *connection, UNUSED void **state,
                         UNUSED enum MHD_RequestTerminationCode code)
{
    routes_forget(&((Server *)context)->routes, connection);
}

static void on_connection(void *context, UNUSED Connection *connection, UNUSED void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    Listener *listener = context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        listener->connections--;
        listener->connection_closed = true;
    } else if (++listener->connections == listener->max_connections) {
        listener->server->health->bound_hits[BOUND_CONNECTIONS]++;
    }
}

/* Any client can provoke these, so they are for debugging only. */
PRINTF_LIKE(2, 0) static void on_library_message(UNUSED void *context, const char *format, va_list arguments)
{
    char message[256];

    vsnprintf(message, sizeof message, format, arguments);
    log_debug("http: %s", text_trim(message));
}

static void await_collections(Server *server)
{
    if (collect_is_waiting(&server->routes.collects) &&
        sd_event_source_get_enabled(server->collect_timer, NULL) == 0) {
        sd_event_source_set_time_relative(server->collect_timer, COLLECT_LOOK_US);
        sd_event_source_set_enabled(server->collect_timer, SD_EVENT_ONESHOT);
    }
}

static int run_listener(Listener *listener)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;

    listener->connection_closed = false;
    if (listener->local)
        nudge_set(true);
    MHD_run(listener->daemon);
    if (listener->local)
        nudge_set(false);
    await_collections(listener->server);

    /* At its connection limit the library stops watching the socket, and starts again only in the run after a
     * close. If that close was the last event, it would never answer again. */
    if (!listener->connection_closed && MHD_get_timeout(listener->daemon, &timeout_ms) == MHD_NO) {
        sd_event_source_set_enabled(listener->timer, SD_EVENT_OFF);
        return 0;
    }
    sd_event_source_set_time_relative(listener->timer, timeout_ms * 1000);
    sd_event_source_set_enabled(listener->timer, SD_EVENT_ONESHOT);
    return 0;
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *listener)
{
    return run_listener(listener);
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t time, void *listener)
{
    return run_listener(listener);
}

void server_tend(Server *server)
{
    /* The library goes on with a resumed request only in its next run. */
    if (routes_resume(&server->routes, clock_since_boot()))
        for (size_t i = 0; i < server->count; i++)
            run_listener(&server->listeners[i]);
    await_collections(server);
}

static int on_collect_timer(UNUSED sd_event_source *source, UNUSED uint64_t time, void *server)
{
    server_tend(server);
    return 0;
}

Server *server_new(sd_event *event, Model *model, Agents *agents, Symbols *symbols, const Archive *archive)
{
    Server *server = malloc(sizeof *server);

    if (!server)
        return NULL;
    *server = (Server){ .event = event,
                        .health = &model->health,
                        .routes = { model, archive, .heaps = { model, agents, symbols },
                                    .collects = { model, agents } } };
    if (sd_event_add_time(event, &server->collect_timer, CLOCK_MONOTONIC, 0, 1, on_collect_timer, server) <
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
    routes_resume(&server->routes, INFINITY); /* the library aborts if it is stopped with any suspended */
    sd_event_source_disable_unref(server->collect_timer);
    for (size_t i = 0; i < server->count; i++) {
        sd_event_source_disable_unref(server->listeners[i].ready);
        sd_event_source_disable_unref(server->listeners[i].timer);
        MHD_stop_daemon(server->listeners[i].daemon);
    }
    scrape_cache_clear(&server->routes.scrapes);
    free(server);
}

int server_add_listener(Server *server, int fd, unsigned max_connections, Error *error)
{
    if (server->count == SERVER_MAX_LISTENERS) {
        close(fd);
        return error_set(error, -E2BIG, "more than %d sockets to listen on", SERVER_MAX_LISTENERS);
    }

    Listener *listener = &server->listeners[server->count];
    *listener = (Listener){ .server = server, .max_connections = max_connections };
    listener->local = sd_is_socket(fd, AF_UNIX, 0, -1) > 0;
    /* clang-format off */
    listener->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG, 0,
        NULL, NULL, on_request, server,
        MHD_OPTION_EXTERNAL_LOGGER, on_library_message, NULL,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)FIRST_REQUEST_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
        MHD_OPTION_END);
    /* clang-format on */
    if (!listener->daemon)
        return error_set(error, -EIO, "cannot start the HTTP server: %m");
    server->count++;

    int epoll_fd = MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    int r = sd_event_add_io(server->event, &listener->ready, epoll_fd, EPOLLIN, on_ready, listener);
    if (r >= 0)
        r = sd_event_add_time(server->event, &listener->timer, CLOCK_MONOTONIC, 0, 1, on_timer, listener);
    return r < 0 ? error_set(error, r, "cannot watch the HTTP server: %s", strerror(-r)) : 0;
}
