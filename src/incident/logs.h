/* Asks the helper for the killers' reports, off the loop, and hands on each report once in a boot. */
#pragma once

#include <systemd/sd-event.h>

#include "incident/ledger.h"
#include "procfs/kill-report.h"
#include "store/store.h"

typedef struct KillLogs KillLogs;

/* Both are called on the loop. */
typedef struct KillLogEvents {
    void (*reported)(const KillReport *report, void *context);
    /* All that the log held at `asked_time`, since boot, has been handed on, unless there is an error. */
    void (*answered)(KillLog log, int error, double asked_time, void *context);
    void *context;
} KillLogEvents;

/* Returns NULL for a shortage. */
KillLogs *kill_logs_new(sd_event *loop, const Store *store, int procfs_fd, const KillLogEvents *events);

/* Saves the ledger. */
void kill_logs_free(KillLogs *logs);

/* Call once, after the first poll, to catch up. `last_recorded` is the Unix time of the newest kill by the
 * kernel that has an incident, or 0, and stands in for a ledger that an earlier release did not keep. */
void kill_logs_start(KillLogs *logs, double last_recorded);

/* Call after each poll. */
void kill_logs_update(KillLogs *logs);

void kill_logs_ask(KillLogs *logs, KillLog log);

/* Whether the kubelet was in the middle of an eviction for memory when the journal was last read. */
bool kill_logs_show_eviction(const KillLogs *logs);

/* Waits a moment for the answers that are under way. Only for use at exit. */
void kill_logs_wait(KillLogs *logs);

/* The kernel's kills until this Unix time have been recorded without their reports, which are now skipped. */
void kill_logs_skip_until(KillLogs *logs, double unix_time);
