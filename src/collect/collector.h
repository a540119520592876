/* Feeds the model with the figures of the host, its cgroups and its processes. */
#pragma once

#include "base/error.h"

#include "model/process.h"

typedef struct Collector Collector;

typedef struct CollectorOptions {
    const char *procfs_path;
    const char *cgroupfs_path;  /* NULL finds it in mountinfo */
    unsigned spare_descriptors; /* how many it may keep open */
} CollectorOptions;

int collector_new(Model *model, const CollectorOptions *options, Collector **ret, Error *error);
void collector_free(Collector *collector);

/* The reading for one poll, which the caller ends with model_end_poll(). What fails is counted in the model's
 * health and tried again later. */
void collector_poll(Collector *collector, double time, double boot_unix_time);

/* How soon the subjects that are close to their limit should be read again; INFINITY if there are none. */
double collector_urgent_interval(const Collector *collector);

/* Reads only those, between two polls. */
void collector_poll_urgent(Collector *collector, double time);

/* Reads a process at once, even if no poll has found it yet. The result is NULL if it cannot be seen.
 * Fails only for a shortage. */
int collector_find_process(Collector *collector, pid_t pid, Process **ret);

/* Call after the model has been given new settings. */
void collector_reconfigure(Collector *collector);

/* Call the second when the first, which may be -1, is readable. It returns how many events there were. */
int collector_kills_fd(const Collector *collector);
unsigned collector_dispatch_kills(Collector *collector);

/* Call before the evidence of an exit is let go: the kernel has counted a kill by the time that it shows. */
void collector_check_kills(Collector *collector);
