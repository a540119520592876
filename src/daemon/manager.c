#include "daemon/manager.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-event.h>

#include "base/clock.h"
#include "base/log-queue.h"
#include "base/log.h"
#include "base/notify.h"
#include "collect/collector.h"
#include "collect/pod-names.h"
#include "collect/visibility.h"
#include "config/user-check.h"
#include "daemon/keeper.h"
#include "daemon/sockets.h"
#include "daemon/step-down.h"
#include "daemon/usage.h"
#include "events/alert-log.h"
#include "helper/client.h"
#include "history/store.h"
#include "http/server.h"
#include "incident/detect.h"
#include "ingest/inbox.h"
#include "ingest/recovery.h"
#include "model/alerts.h"
#include "model/lifecycle.h"
#include "notify/notifier.h"
#include "store/store.h"
#include "why/why.h"

/* Between looks for folders, files and sockets that have gone or come back, whichever is sooner. A look costs
 * 0.1 ms, which at every poll would be a fifth of an idle host's. */
#define REPAIR_SECONDS 5
#define REPAIR_POLLS 20
/* A failing disk can take seconds over a read, so the next look waits this many times as long. */
#define REPAIR_PAUSE_FACTOR 20

enum {
    POLLS_BETWEEN_TRIMS = 64,

    /* For the loop, the listeners and the files that are open for a moment. */
    RESERVED_DESCRIPTORS = 40,
    /* Enough for every descriptor that would be held and every connection. */
    WANTED_DESCRIPTORS = 8192,
    /* The slack within which the kernel may merge a poll's wake-up with another. */
    POLL_ACCURACY_US = 1000,
    /* A cgroup that is full of cache raises 100 events a second. This pause after each bounds their cost. */
    PAUSE_PER_EVENT_US = 2000,
    /* By then a victim has let go of its table, which is charged to a cgroup that has just run out. */
    POLL_AFTER_KILL_US = 100000,
    PAUSE_WITHOUT_MEMORY_US = 10000,
    /* Above those that the symbolizer is given its files on. */
    FIRST_INHERITED_FD = 32,
};

typedef struct Manager {
    Options *options;
    Settings *settings;
    AddressList listening; /* as at the start */
    Access access;
    Model *model;
    Collector *collector;
    PodNamer pod_namer;
    Agents *agents;
    Inbox *inbox;       /* may be NULL */
    Recovery *recovery; /* may be NULL */
    Holders *holders;
    Symbols *symbols;
    Surveyor *surveyor;
    Store *store;
    IncidentStore *incident_store;
    HistoryStore *history;
    Notifier *notifier;
    Detector *detector;
    AlertLog *alert_log;
    Server *server;
    Sockets sockets;
    Addressee addressee;
    char agent_folder[PATH_MAX];
    UsageReader usage;
    sd_event *event;
    sd_event_source *poll_timer;
    sd_event_source *watchdog_timer;
    sd_event_source *kill_events;
    sd_event_source *kill_pause;
    uint64_t poll_due_us; /* the timer goes off sooner for urgent subjects */
    uint64_t watchdog_us;
    double repair_due_time;
} Manager;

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

static uint64_t microseconds(double seconds)
{
    return (uint64_t)(seconds * 1e6);
}

static void recover_tables(Manager *manager)
{
    if (manager->model->health.polls == 0)
        sockets_restore_tables(&manager->sockets, manager->agents);
    if (manager->recovery)
        recovery_advance(manager->recovery);
}

static void stop(Manager *manager)
{
    notify_send("STOPPING=1");
    sd_event_exit(manager->event, 0);
}

static int replace_listener(int old_fd, int fd, void *context)
{
    Manager *manager = context;

    return manager->inbox && inbox_listener(manager->inbox) == old_fd
               ? inbox_replace_listener(manager->inbox, fd)
               : server_replace_listener(manager->server, old_fd, fd);
}

/* A remount can bring hidepid at any time. */
static void check_visibility(Manager *manager)
{
    CLEANUP(closep) int fd = open(manager->options->procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    Health *health = &manager->model->health;
    bool hidden = fd < 0 ? health->processes_hidden : procfs_hides_processes(fd);

    if (hidden && !health->processes_hidden)
        log_warning("hidepid now hides other users' processes; a restart may get past it");
    health->processes_hidden = hidden;
}

static void repair(Manager *manager)
{
    double began = clock_seconds(CLOCK_MONOTONIC);

    if (began < manager->repair_due_time)
        return;
    keeper_check();
    helper_look();
    check_visibility(manager);
    if (!store_repair(manager->store)) {
        log_error("only systemd can make the state folder again, so the daemon exits to be restarted");
        stop(manager);
    }
    incident_store_repair(manager->incident_store);
    manager->model->health.missing_sockets = sockets_repair(&manager->sockets, replace_listener, manager);

    double pause = fmin(REPAIR_SECONDS, REPAIR_POLLS * manager->settings->interval_seconds);
    double took = clock_seconds(CLOCK_MONOTONIC) - began;
    manager->repair_due_time = began + fmax(pause, REPAIR_PAUSE_FACTOR * took);
}

static void poll_everything(Manager *manager, uint64_t due_us)
{
    Health *health = &manager->model->health;
    double now = clock_since_boot(), boot_unix_time = clock_boot_unix_time();

    history_store_begin_poll(manager->history, now, boot_unix_time);
    collector_poll(manager->collector, now, boot_unix_time);
    pod_namer_poll(&manager->pod_namer, manager->model);
    recover_tables(manager);
    agents_poll(manager->agents);
    model_end_poll(manager->model);

    if (manager->inbox)
        inbox_resume(manager->inbox);
    store_save_if_due(manager->store);
    if (health->polls == 1)
        alerts_list_growing(manager->model);
    agents_publish_errors(manager->agents);
    alerts_settle_limits(manager->model);
    detector_end_poll(manager->detector);
    alert_log_end_poll(manager->alert_log, now, detector_awaits_reports(manager->detector));
    history_store_end_poll(manager->history);
    notifier_end_poll(manager->notifier);
    if (!manager->settings->policies.skips_incidents)
        surveyor_poll(manager->surveyor);
    holders_poll(manager->holders, detector_awaits_reports(manager->detector));
    repair(manager);
    /* The allocator itself returns only the top of its heap, and processes come and go all over it. */
    if (health->polls % POLLS_BETWEEN_TRIMS == 0)
        malloc_trim(0);
    incident_store_update(manager->incident_store);
    server_advance(manager->server);
    health->dropped_log_lines = log_queue_dropped_lines();
    usage_read(&manager->usage, now, &health->own);
    if (health->polls == 1)
        notify_send("READY=1");

    /* The next poll is always in the future, so requests get their turn however long a poll takes. */
    uint64_t interval_us = microseconds(manager->settings->interval_seconds);
    uint64_t done_us = MAX(microseconds(clock_seconds(CLOCK_MONOTONIC)), due_us);
    uint64_t missed = (done_us - due_us) / interval_us;
    if (health->polls > 1)
        health->missed_polls += missed;
    manager->poll_due_us = due_us + (missed + 1) * interval_us;
}

static int on_poll_timer(sd_event_source *timer, uint64_t due_us, void *context)
{
    Manager *manager = context;

    if (due_us >= manager->poll_due_us)
        poll_everything(manager, due_us);
    else
        collector_poll_urgent(manager->collector, clock_since_boot());

    /* An urgent read just before a poll would be wasted. */
    double now = clock_seconds(CLOCK_MONOTONIC), urgent = collector_urgent_interval(manager->collector);
    bool fits = isfinite(urgent) && microseconds(now + 1.25 * urgent) < manager->poll_due_us;
    sd_event_source_set_time(timer, fits ? microseconds(now + urgent) : manager->poll_due_us);
    return 0;
}

static bool same_addresses(const AddressList *a, const AddressList *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!address_equal(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count && a->given == b->given;
}

static void reload(Manager *manager)
{
    Settings *settings;
    Error error;
    int r = settings_load(manager->options->config_path, &manager->options->overrides, &settings, &error);

    access_reload(&manager->access);
    manager->model->health.access_failed = manager->access.failed;
    manager->model->health.reload_failed = r < 0;
    manager->model->generation++;
    if (r < 0) {
        log_error("%s; keeping the old settings", error.message);
        return;
    }
    if (!same_addresses(&settings->web.listen, &manager->listening))
        log_warning("web.listen_addresses has changed, which takes a restart");

    model_reconfigure(manager->model, settings);
    settings_free(manager->settings);
    manager->settings = settings;
    collector_reconfigure(manager->collector);
    rules_check_users(settings->rules, 0);
    manager->poll_due_us = 0;
    sd_event_source_set_time_relative(manager->poll_timer, 0);
    log_info("reloaded the settings");
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    Manager *manager = context;

    if (info->ssi_signo != SIGHUP) {
        stop(manager);
        return 0;
    }
    notify_send("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, microseconds(clock_seconds(CLOCK_MONOTONIC)));
    reload(manager);
    notify_send("READY=1");
    return 0;
}

static int on_watchdog(sd_event_source *timer, UNUSED uint64_t time, void *manager)
{
    notify_send("WATCHDOG=1");
    sd_event_source_set_time_relative(timer, ((Manager *)manager)->watchdog_us / 2);
    return 0;
}

/* sd_event_set_watchdog() would call sd_notify() on the loop. */
static int feed_watchdog(Manager *manager)
{
    if (sd_watchdog_enabled(false, &manager->watchdog_us) <= 0)
        return 0;

    int r = sd_event_add_time_relative(manager->event, &manager->watchdog_timer, CLOCK_MONOTONIC, 0,
                                       manager->watchdog_us / 4, on_watchdog, manager);
    /* Ahead of the polls, which are always due on a host that is slow enough. */
    if (r >= 0)
        r = sd_event_source_set_priority(manager->watchdog_timer, SD_EVENT_PRIORITY_IMPORTANT - 1);
    return r < 0 ? r : sd_event_source_set_enabled(manager->watchdog_timer, SD_EVENT_ON);
}

/* Runs before any worker exists, so that they all inherit the blocked signals. */
static int open_loop(Manager *manager)
{
    static const int handled[] = { SIGHUP, SIGINT, SIGTERM };
    sigset_t blocked;
    int r = sd_event_new(&manager->event);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* ignoring it, as a parent may have, would hide the symbolizer's exit */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(handled); i++) {
        sigaddset(&blocked, handled[i]);
        pthread_sigmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(manager->event, NULL, handled[i], on_signal, manager);
    }
    if (r >= 0)
        r = sd_event_add_time_relative(manager->event, &manager->poll_timer, CLOCK_MONOTONIC, 0,
                                       POLL_ACCURACY_US, on_poll_timer, manager);
    if (r >= 0)
        r = sd_event_source_set_enabled(manager->poll_timer, SD_EVENT_ON);
    if (r >= 0)
        r = sd_event_source_set_priority(manager->poll_timer, SD_EVENT_PRIORITY_IMPORTANT);
    return r < 0 ? r : feed_watchdog(manager);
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

static void on_event(const Event *event, void *context)
{
    Manager *manager = context;
    uint64_t soon_us = microseconds(clock_seconds(CLOCK_MONOTONIC)) + POLL_AFTER_KILL_US;

    if (event->kind == EVENT_PROCESS_EXITED || event->kind == EVENT_TABLE_RELEASED)
        collector_check_kills(manager->collector);
    else if (event->kind == EVENT_KILL && soon_us < manager->poll_due_us)
        sd_event_source_set_time(manager->poll_timer, manager->poll_due_us = soon_us);
}

/* In this order, so that a kill is known by the time that the others hear of its victim's exit, and
 * a table has had its last reading when the detector does. */
static void subscribe(Manager *manager)
{
    Events *events = &manager->model->events;

    events_subscribe(events, on_event, manager);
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

static int on_kill_events(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    Manager *manager = context;

    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    sd_event_source_set_time_relative(
        manager->kill_pause, (uint64_t)collector_dispatch_kills(manager->collector) * PAUSE_PER_EVENT_US);
    sd_event_source_set_enabled(manager->kill_pause, SD_EVENT_ONESHOT);
    return 0;
}

static int on_kill_pause_end(UNUSED sd_event_source *source, UNUSED uint64_t time, void *context)
{
    sd_event_source_set_enabled(((Manager *)context)->kill_events, SD_EVENT_ON);
    return 0;
}

static int record_incidents(Manager *manager, Error *error)
{
    int fd = collector_kills_fd(manager->collector), r = 0;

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
    if (fd >= 0 &&
        (r = sd_event_add_io(manager->event, &manager->kill_events, fd, EPOLLIN, on_kill_events, manager)) >=
            0 &&
        (r = sd_event_source_set_priority(manager->kill_events, SD_EVENT_PRIORITY_IMPORTANT)) >= 0)
        r = sd_event_add_time(manager->event, &manager->kill_pause, CLOCK_MONOTONIC, 0, 1, on_kill_pause_end,
                              manager);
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

    int r = open_loop(manager);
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

/* sd_event_loop() would give up when it cannot grow one of its own queues. */
static int run_loop(Manager *manager)
{
    while (sd_event_get_state(manager->event) != SD_EVENT_FINISHED) {
        int r = sd_event_run(manager->event, UINT64_MAX);

        if (r == -ENOMEM) {
            manager->model->health.bound_hits[BOUND_MEMORY]++;
            usleep(PAUSE_WITHOUT_MEMORY_US);
            /* This arms the kernel's timer again, in case it had gone off. */
            sd_event_source_set_time(manager->poll_timer, manager->poll_due_us);
        } else if (r < 0) {
            return r;
        }
    }
    return 0;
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
    r = run_loop(&manager);
    int saved = save_all(&manager, error);
    if (r < 0 && saved < 0)
        return error_prefix(error, r, "the event loop failed: %s; ", strerror(-r));
    return r < 0 ? error_set(error, r, "the event loop failed: %s", strerror(-r)) : saved;
}
