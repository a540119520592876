/* The event loop: what the daemon does at each poll, signal and kill. manager.c makes and owns the parts. */
#pragma once

#include <systemd/sd-event.h>

#include "collect/collector.h"
#include "collect/pod-names.h"
#include "daemon/options.h"
#include "daemon/sockets.h"
#include "daemon/usage.h"
#include "events/alert-log.h"
#include "history/store.h"
#include "http/server.h"
#include "incident/detect.h"
#include "ingest/inbox.h"
#include "ingest/recovery.h"
#include "notify/notifier.h"
#include "store/store.h"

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

/* Call before any thread exists, so that they all inherit the blocked signals. These return 0 or a negative
 * errno. */
int loop_open(Manager *manager);
int loop_watch_kills(Manager *manager);
int loop_run(Manager *manager);

void loop_on_event(const Event *event, void *context);
