/* Settled readings of one process's memory for memmon sizeof, from the best source that it has. */
#pragma once

#include "cli/client/client.h"
#include "stats/sizing.h"

typedef enum GaugeSource {
    GAUGE_COLLECTION, /* a JVM's heap, after a collection that its agent forces */
    GAUGE_PROCFS,     /* consumption, which unlike the daemon's figure is never stale */
    GAUGE_DAEMON,     /* consumption, of a process that only the daemon can see */
} GaugeSource;

typedef struct Gauge {
    Client *client;
    pid_t pid;
    double timeout_seconds; /* for one collection */

    GaugeSource source;
    int directory_fd;          /* /proc/PID, or -1 */
    double start_time_seconds; /* the daemon's, which tells a reused PID */
    bool counts_collections;   /* a JVM that collects when it likes, and has counters that say so */
} Gauge;

/* Picks the source, given the first three members and a `directory_fd` of -1. Unless `needs_daemon`, a
 * process of this host is read even if no daemon answers. */
int gauge_open(Gauge *gauge, bool needs_daemon, Error *error);
void gauge_done(Gauge *gauge);

/* Samples until the level settles. After a bounded wait it gives the level as it is, noise and all. */
int gauge_read(const Gauge *gauge, Level *ret, Error *error);

/* How many collections have run that could spoil a reading; NAN if none can, or that is unknown. */
int gauge_count_collections(const Gauge *gauge, double *ret, Error *error);
