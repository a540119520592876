#include "daemon/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log-queue.h"
#include "base/log.h"
#include "base/notify.h"
#include "base/own-memory.h"
#include "collect/visibility.h"
#include "config/user-check.h"
#include "daemon/keeper.h"
#include "helper/client.h"
#include "model/alerts.h"
#include "model/lifecycle.h"

/* Between looks for folders, files and sockets that have gone or come back, whichever is sooner. A look costs
 * 0.1 ms, which at every poll would be a fifth of an idle host's. */
#define REPAIR_SECONDS 5
#define REPAIR_POLLS 20
/* A failing disk can take seconds over a read, so the next look waits this many times as long. */
#define REPAIR_PAUSE_FACTOR 20

enum {
    /* The slack within which the kernel may merge a poll's wake-up with another. */
    POLL_ACCURACY_US = 1000,
    /* A cgroup that is full of cache raises 100 events a second. This pause after each bounds their cost. */
    PAUSE_PER_EVENT_US = 2000,
    /* By then a victim has let go of its table, which is charged to a cgroup that has just run out. */
    POLL_AFTER_KILL_US = 100000,
    PAUSE_WITHOUT_MEMORY_US = 10000,
};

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
    own_memory_end_poll();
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

int loop_open(Manager *manager)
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

void loop_on_event(const Event *event, void *context)
{
    Manager *manager = context;
    uint64_t soon_us = microseconds(clock_seconds(CLOCK_MONOTONIC)) + POLL_AFTER_KILL_US;

    if (event->kind == EVENT_PROCESS_EXITED || event->kind == EVENT_TABLE_RELEASED)
        collector_check_kills(manager->collector);
    else if (event->kind == EVENT_KILL && soon_us < manager->poll_due_us)
        sd_event_source_set_time(manager->poll_timer, manager->poll_due_us = soon_us);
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

int loop_watch_kills(Manager *manager)
{
    int fd = collector_kills_fd(manager->collector);

    if (fd < 0)
        return 0;

    int r = sd_event_add_io(manager->event, &manager->kill_events, fd, EPOLLIN, on_kill_events, manager);
    if (r >= 0)
        r = sd_event_source_set_priority(manager->kill_events, SD_EVENT_PRIORITY_IMPORTANT);
    return r < 0 ? r
                 : sd_event_add_time(manager->event, &manager->kill_pause, CLOCK_MONOTONIC, 0, 1,
                                     on_kill_pause_end, manager);
}

/* sd_event_loop() would give up when it cannot grow one of its own queues. */
int loop_run(Manager *manager)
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
