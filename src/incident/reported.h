/* Records kills by the killers' own reports.
 *
 * A report comes a moment after the kill, when the victim and its table may have left the model. So evidence
 * is held for each process that ends while a report may be on its way. The guesses of victim.c are held too,
 * and are recorded only for kills that the kernel has counted but whose reports cannot be had. */
#pragma once

#include "incident/capture.h"
#include "incident/logs.h"

typedef struct Reported Reported;

/* Returns NULL for a shortage. Unless the logs are about the processes in this /proc, it asks for none and
 * records each guess at once. */
Reported *reported_new(IncidentCapture *capture, sd_event *loop, const Store *store, int procfs_fd);

/* Records the guesses that are still held. */
void reported_free(Reported *reported);

/* The kernel has counted kills, in this very cgroup unless it is NULL. */
void reported_note_count(Reported *reported, unsigned count, const Cgroup *cgroup);

/* Whether each kill that the kernel has counted has had its report. */
bool reported_has_all(const Reported *reported);

/* Whether evidence is held for a report that may be on its way. */
bool reported_is_waiting(const Reported *reported);

/* A CauseHandler for the guesses, whose context is the Reported. */
void reported_note_guess(const Cause *cause, void *context);

/* Call before a process or its table is let go. */
void reported_note_exit(Reported *reported, const Process *process);

void reported_end_poll(Reported *reported);
