#include "daemon/manager.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/log-queue.h"
#include "base/notify.h"
#include "config/user-check.h"
#include "daemon/keeper.h"
#include "daemon/loop.h"
#include "daemon/step-down.h"
#include "model/lifecycle.h"
#include "why/why.h"

enum {
    /* For the loop, the listeners and the files that are open for a moment. */
    RESERVED_DESCRIPTORS = 40,
    /* Enough for every descriptor that would be held and every connection. */
    WANTED_DESCRIPTORS = 8192,
    /* Above those that the symbolizer is given its files on. */
    FIRST_INHERITED_FD = 32,
};

static void manager_done(Manager *manager)
{
    if (manager->model)
        manager->model->events = (Events){ 0 }; /* stopping ends no alert */
    sd_event_source_disable_unref(manager->kill_events);
    sd_event_source_disable_unref(manager->kill_pause);
    server_free(manager->server);
    access_done(&manager->access);
    detector_free(manager->detector);
    alert_log_free(manager->alert_log);
    notifier_free(manager->notifier);
    history_store_free(manager->history);
    incident_store_free(manager->incident_store);
    inbox_free(manager->inbox);
    recovery_free(manager->recovery);
    surveyor_free(manager->surveyor);
    symbols_free(manager->symbols);
    holders_free(manager->holders);
    agents_free(manager->agents);
    sockets_done(&manager->sockets);
    store_free(manager->store);
    pod_namer_done(&manager->pod_namer);
    collector_free(manager->collector);
    model_free(manager->model);
    settings_free(manager->settings);
    usage_close(&manager->usage);
    sd_event_source_disable_unref(manager->poll_timer);
    sd_event_source_disable_unref(manager->watchdog_timer);
    sd_event_unref(manager->event);
    keeper_stop();
}

static unsigned raise_descriptor_limit(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = { MAX(limit.rlim_cur, MIN(limit.rlim_max, WANTED_DESCRIPTORS)), limit.rlim_max };
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    return (unsigned)MIN(limit.rlim_cur, INT32_MAX);
}

static int serve(Manager *manager, unsigned descriptors, Error *error)
{
    Sockets *sockets = &manager->sockets;
    unsigned connections = MAX(descriptors / (unsigned)sockets->count, 1);
    ServerOptions options = { manager->event,
                              manager->model,
                              &manager->access,
                              manager->agents,
                              manager->symbols,
                              manager->incident_store,
                              manager->options->procfs_path,
                              manager->surveyor,
                              &manager->addressee,
                              manager->agent_folder,
                              manager->history };

    if (!(manager->server = server_new(&options)))
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < sockets->count; i++) {
        int fd = TAKE_FD(sockets->fds[i]);
        int r = server_add_listener(manager->server, fd, connections, error);
        if (r < 0)
            return r;
        socket_announce(fd, manager->access.tls);
    }
    return 0;
}

static int find_process(pid_t pid, void *collector, Process **ret)
{
    return collector_find_process(collector, pid, ret);
}

/* A daemon that has left root may not pass the folders above its state. The programs that fetch and read
 * debug files then get there through a descriptor that they inherit. */
static const char *state_path_for_children(const Store *store)
{
    static char path[32];

    if (!getenv("DEBUGINFOD_URLS") || access(store_path(store), X_OK) == 0)
        return store_path(store);
    CLEANUP(closep) int fd = openat(store_folder(store)->fd, ".", O_PATH | O_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fcntl(fd, F_DUPFD, FIRST_INHERITED_FD));
    return path;
}

static int hear_agents(Manager *manager, unsigned descriptors, Error *error)
{
    const char *procfs_path = manager->options->procfs_path;
    Addressee addressee = manager->addressee;

    manager->agents = agents_new(manager->model, descriptors / 2, procfs_path);
    manager->symbols = symbols_new(manager->event, procfs_path);
    manager->holders = holders_new(manager->event, manager->model, manager->agents, procfs_path,
                                   descriptors / 2 - MIN(descriptors / 2, MAX_AGENTS));
    if (!manager->agents || !manager->symbols || !manager->holders ||
        symbols_use(manager->symbols, manager->holders, state_path_for_children(manager->store)) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    int r = !manager->settings->policies.skips_recovery
                ? recovery_new(manager->model, manager->agents, &addressee, procfs_path, &manager->recovery)
                : 0;
    if (r < 0)
        return error_set(error, r, "cannot look for running agents: %s", strerror(-r));
    if (manager->sockets.agent_fd < 0)
        return 0;

    InboxOptions options = { manager->event,     manager->model,  manager->agents, find_process,
                             manager->collector, descriptors / 2, procfs_path,     addressee };
    r = inbox_new(&options, TAKE_FD(manager->sockets.agent_fd), &manager->inbox);
    return r < 0 ? error_set(error, r, "cannot listen for agents: %s", strerror(-r)) : 0;
}

/* In this order, so that a kill is known by the time that the others hear of its victim's exit, and
 * a table has had its last reading when the detector does. */
static void subscribe(Manager *manager)
{
    Events *events = &manager->model->events;

    events_subscribe(events, loop_on_event, manager);
    events_subscribe(events, agents_on_event, manager->agents);
    if (!manager->settings->policies.skips_incidents)
        events_subscribe(events, detector_on_event, manager->detector);
    events_subscribe(events, alert_log_on_event, manager->alert_log);
    events_subscribe(events, why_log_on_event, manager->model);
    events_subscribe(events, history_store_on_event, manager->history);
    events_subscribe(events, notifier_on_event, manager->notifier);
}

/* Incidents first, since the server may have the symbols forgotten. */
static void on_symbols(void *context)
{
    Manager *manager = context;

    detector_note_symbols(manager->detector);
    server_advance(manager->server);
}

static int record_incidents(Manager *manager, Error *error)
{
    if (!(manager->surveyor = surveyor_new(manager->model, manager->options->procfs_path)) ||
        !(manager->incident_store = incident_store_new(manager->model, manager->store)) ||
        !(manager->alert_log = alert_log_new(&manager->model->events)) ||
        !(manager->history = history_store_new(manager->model, manager->store)) ||
        !(manager->notifier =
              notifier_new(manager->model, manager->event, manager->store, manager->incident_store)) ||
        !(manager->detector =
              detector_new(manager->model, manager->agents, manager->symbols, manager->incident_store,
                           manager->options->procfs_path, manager->event, manager->store)))
        return error_set(error, -ENOMEM, "out of memory");
    subscribe(manager);
    symbols_on_progress(manager->symbols, on_symbols, manager);

    int r = loop_watch_kills(manager);
    return r < 0 ? error_set(error, r, "cannot watch for OOM kills: %s", strerror(-r)) : 0;
}

/* All that is done with the rights that the daemon was started with. There is no thread yet. */
static int open_and_step_down(Manager *manager, Error *error)
{
    Options *options = manager->options;
    int r;

    if ((r = step_down_prepare(options, error)) < 0 ||
        (r = settings_load(options->config_path, &options->overrides, &manager->settings, error)) < 0 ||
        (r = access_open(&manager->access, options->access_path, error)) < 0)
        return r;
    manager->listening = manager->settings->web.listen;
    if ((r = sockets_open(&manager->sockets, &manager->listening, options->runtime_directory, error)) < 0)
        return r;
    manager->addressee = addressee_from_socket(manager->sockets.agent_fd, manager->sockets.agents_expected);
    addressee_find_folder(manager->sockets.agent_fd, manager->agent_folder);
    return step_down(options, error);
}

static int start(Manager *manager, Error *error)
{
    const Options *options = manager->options;

    /* A third each for processes, agents and clients, so that none can starve another. */
    unsigned max_descriptors = raise_descriptor_limit();
    unsigned share = (MAX(max_descriptors, RESERVED_DESCRIPTORS) - RESERVED_DESCRIPTORS) / 3;

    int r = loop_open(manager);
    if (r < 0)
        return error_set(error, r, "cannot set up the event loop: %s", strerror(-r));
    if ((r = open_and_step_down(manager, error)) < 0)
        return r;
    if ((r = log_queue_start()) < 0 || (r = notify_start()) < 0)
        return error_set(error, r, "cannot start a thread: %s", strerror(-r));
    rules_check_users(manager->settings->rules, 0);
    if (!(manager->model = model_new(manager->settings)))
        return error_set(error, -ENOMEM, "out of memory");
    r = store_new(manager->model, options->state_directory, options->procfs_path, &manager->store, error);
    if (r < 0)
        return r;
    usage_open(&manager->usage, &manager->model->health.own, max_descriptors);

    manager->pod_namer.folder = options->container_logs_path;
    CollectorOptions collector_options = { .procfs_path = options->procfs_path,
                                           .cgroupfs_path = options->cgroupfs_path,
                                           .spare_descriptors = share };
    if ((r = collector_new(manager->model, &collector_options, &manager->collector, error)) < 0)
        return r;
    if ((r = hear_agents(manager, share, error)) < 0 || (r = record_incidents(manager, error)) < 0)
        return r;
    return serve(manager, share, error);
}

/* Each is saved whatever becomes of the other. */
static int save_all(Manager *manager, Error *error)
{
    Error of_incidents;
    int r = store_save_now(manager->store, error);

    /* It records the kills that it still has in hand. */
    manager->model->events = (Events){ 0 };
    events_subscribe(&manager->model->events, history_store_on_event, manager->history);
    events_subscribe(&manager->model->events, notifier_on_event, manager->notifier);
    detector_free(TAKE_POINTER(manager->detector));

    int incidents = incident_store_save_now(manager->incident_store, &of_incidents);
    if (incidents == 0)
        return r;
    if (r < 0)
        return error_prefix(error, r, "%s; ", of_incidents.message);
    *error = of_incidents;
    return incidents;
}

int manager_run(Options *options, Error *error)
{
    CLEANUP(manager_done)
    Manager manager = { .options = options, .sockets = SOCKETS_NONE, .usage = { -1, -1, 0 } };
    int r = start(&manager, error);

    if (r < 0)
        return r;
    r = loop_run(&manager);
    int saved = save_all(&manager, error);
    if (r < 0 && saved < 0)
        return error_prefix(error, r, "the event loop failed: %s; ", strerror(-r));
    return r < 0 ? error_set(error, r, "the event loop failed: %s", strerror(-r)) : saved;
}
