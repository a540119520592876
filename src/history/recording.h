/* Turns what happens in the model into batches. It runs on the loop, and does no I/O. */
#pragma once

#include "history/batch.h"
#include "history/host-parts.h"
#include "model/model.h"

/* Start from `{ model, boot_key }`, and end with recording_stop(). */
typedef struct Recording {
    Model *model;
    uint64_t boot_key; /* tells this boot from others */
    Batch *open;       /* NULL while nothing is recorded */
    Batch *sealed;     /* oldest first; the caller takes them */
    double period_time;
    size_t period_segments;
    double seal_time;
    uint64_t sealed_polls;
    Track host_parts[HOST_PARTS];
} Recording;

/* Call before each poll, with its times. The first call after a stop starts afresh. Returns by how many
 * seconds the clock has been set. */
double recording_begin_poll(Recording *recording, double time, double boot_unix_time);

/* Whether the open batch is old or large enough to be saved. */
bool recording_is_due(const Recording *recording);

/* Ends the open batch with the latest poll, unless the one before has that already. */
void recording_seal(Recording *recording);

/* Drops the open batch and the sealed ones. */
void recording_stop(Recording *recording);

/* Adds to the open batch the points of the state file, for a subject that is there or for one that is not. */
void recording_add_past(Recording *recording, const Subject *subject);
void recording_add_past_of_absent(Recording *recording, SubjectKind kind, const char *name,
                                  const History *history);

/* Its context is the recording. */
void recording_on_event(const Event *event, void *context);
