#include "http/server.h"

#include <fcntl.h>
#include <math.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "http/listener.h"
#include "http/routes.h"

enum {
    /* Between looks at what cannot wake us: a JVM agent's answer, and the deadlines of waiting requests. */
    LOOK_US = 20000
};

/* For work that is under way at exit. None of it waits for anything but a disk. */
#define EXIT_PATIENCE_SECONDS 5

struct Server {
    Model *model;
    Access *access;
    Budget budget;
    Gate gate;
    Routes routes;
    int procfs_fd;
    int event_fd; /* by which all the workers wake the loop */
    sd_event_source *wake;
    sd_event_source *look_timer;
    ListenerOptions options;
    Listener *listeners[SERVER_MAX_LISTENERS];
    size_t count;
};

static Outcome answer(Request *request, void *context)
{
    Server *server = context;
    Outcome outcome = MHD_NO;

    if (tasks_reply(&server->routes.tasks, request, &outcome) ||
        !gate_admit(&server->gate, request, routes_secrecy(request->path), &outcome))
        return outcome;
    return routes_reply(&server->routes, request);
}

static void on_completed(const Client *client, void *context)
{
    Server *server = context;

    routes_forget(&server->routes, client);
    if (server->gate.passwords)
        passwords_forget(server->gate.passwords, client->connection);
}

/* A handshake waits a moment for a certificate that is being read again. */
static void begin_handshakes(Listener *listener, void *context)
{
    Server *server = context;
    Clients *clients = listener_clients(listener);

    if (clients_await_certificate(clients) && access_refresh(server->access, clock_since_boot()))
        clients_begin_handshakes(clients, server->access->tls);
}

static bool is_waiting(Server *server)
{
    for (size_t i = 0; i < server->count; i++)
        if (clients_are_waiting(listener_clients(server->listeners[i])))
            return true;
    return collect_is_waiting(&server->routes.collects) || tasks_are_waiting(&server->routes.tasks) ||
           (server->gate.passwords && passwords_are_waiting(server->gate.passwords));
}

static void plan_look(void *context)
{
    Server *server = context;

    if (sd_event_source_get_enabled(server->look_timer, NULL) == 0 && is_waiting(server)) {
        sd_event_source_set_time_relative(server->look_timer, LOOK_US);
        sd_event_source_set_enabled(server->look_timer, SD_EVENT_ONESHOT);
    }
}

static bool resume(Server *server, double now)
{
    bool resumed = server->gate.passwords && passwords_resume(server->gate.passwords, now);

    for (size_t i = 0; i < server->count; i++)
        resumed |= clients_resume(listener_clients(server->listeners[i]));
    return routes_resume(&server->routes, now) || resumed;
}

void server_advance(Server *server)
{
    Health *health = &server->model->health;

    worker_collect(server->access->worker);
    worker_collect(server->gate.members.worker);
    if (server->options.handshakes)
        worker_collect(server->options.handshakes);
    server->model->generation += health->access_failed != server->access->failed;
    health->access_failed = server->access->failed;

    /* A short budget shortens the deadlines on every listener. */
    bool must_run = resume(server, clock_since_boot()) || budget_is_short(&server->budget);
    for (size_t i = 0; i < server->count; i++) {
        begin_handshakes(server->listeners[i], server);
        if (must_run)
            listener_run(server->listeners[i]);
    }
    plan_look(server);
}

static int on_look_timer(UNUSED sd_event_source *source, UNUSED uint64_t time, void *server)
{
    server_advance(server);
    return 0;
}

static int on_wake(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *server)
{
    (void)eventfd_read(fd, &(eventfd_t){ 0 });
    server_advance(server);
    return 0;
}

/* Each kind of work has its own, so that a flood of one does not hold up another. None has a thread until it
 * is used. */
static bool start_workers(Server *server)
{
    int fd = server->event_fd;

    return (server->access->worker = worker_new_waking(fd, "http-settings")) &&
           (server->gate.members.worker = worker_new_waking(fd, "http-users")) &&
           (server->routes.tasks.worker = worker_new_waking(fd, "http-replies")) &&
           (server->routes.inquirer.worker = worker_new_waking(fd, "http-inquiries")) &&
           (!server->access->tls || (server->options.handshakes = worker_new_waking(fd, "http-tls")));
}

Server *server_new(const ServerOptions *options)
{
    Server *server = calloc(1, sizeof *server);
    Model *model = options->model;

    if (!server)
        return NULL;
    server->model = model;
    server->access = options->access;
    server->procfs_fd = open(options->procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    server->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    server->budget.health = &model->health;
    server->gate =
        (Gate){ model, options->access, server->event_fd, .hidepid = hidepid_watch_new(server->procfs_fd) };
    server->routes = (Routes){
        model,
        options->incident_store,
        options->surveyor,
        options->history,
        options->event,
        .tasks.budget = &server->budget,
        .inquirer = { model, options->agents, options->surveyor, &server->routes.tasks, NULL,
                      server->procfs_fd, options->addressee, options->agent_folder },
        .heaps = { model, options->agents, options->symbols, &server->routes.tasks,
                   .inquirer = &server->routes.inquirer },
        .collects = { model, options->agents, .inquirer = &server->routes.inquirer },
    };
    server->options = (ListenerOptions){ options->event, &server->budget,  NULL,      answer,
                                         on_completed,   begin_handshakes, plan_look, server };
    /* While there are descriptors for it. */
    hidepid_read(&server->gate.hidepid, clock_since_boot());

    if (server->procfs_fd >= 0 && server->event_fd >= 0 && start_workers(server) &&
        sd_event_add_io(options->event, &server->wake, server->event_fd, EPOLLIN, on_wake, server) >= 0 &&
        sd_event_add_time(options->event, &server->look_timer, CLOCK_MONOTONIC, 0, 1, on_look_timer,
                          server) >= 0)
        return server;
    server_free(server);
    return NULL;
}

/* Its jobs point to what only the loop may free. */
static void finish_worker(Worker *worker)
{
    if (worker)
        worker_collect_all(worker, EXIT_PATIENCE_SECONDS);
    worker_free(worker);
}

void server_free(Server *server)
{
    if (!server)
        return;
    if (server->count > 0)
        resume(server, INFINITY);
    while (server->count > 0)
        listener_free(server->listeners[--server->count]);
    finish_worker(server->options.handshakes);
    finish_worker(server->routes.tasks.worker);
    worker_free(server->routes.inquirer.worker);
    worker_free(server->gate.members.worker);
    worker_free(TAKE_POINTER(server->access->worker));
    passwords_free(server->gate.passwords);
    scrape_cache_clear(&server->routes.scrapes);
    hidepid_watch_done(&server->gate.hidepid);
    sd_event_source_disable_unref(server->look_timer);
    sd_event_source_disable_unref(server->wake);
    closep(&server->event_fd);
    closep(&server->procfs_fd);
    free(server);
}

int server_add_listener(Server *server, int fd, unsigned descriptors, Error *error)
{
    if (server->count == SERVER_MAX_LISTENERS) {
        close(fd);
        return error_set(error, -E2BIG, "no room for another socket to listen on");
    }

    int r = listener_new(&server->options, fd, descriptors, &server->listeners[server->count], error);
    server->count += r == 0;
    return r;
}

int server_replace_listener(Server *server, int old_fd, int fd)
{
    for (size_t i = 0; i < server->count; i++)
        if (listener_socket(server->listeners[i]) == old_fd)
            return listener_replace_socket(server->listeners[i], fd);
    close(fd);
    return -ENOENT;
}
