/* What the loop hands to the history's writer: all that has happened since the last batch. It points to
 * nothing in the model. */
#pragma once

#include "history/series.h"
#include "model/track.h"
#include "stats/precedent.h"

typedef struct Description {
    uint64_t serial;
    Series *series;
    bool wants_precedent;
    Precedent precedent; /* the writer fills it in */
} Description;

typedef struct Casualty {
    pid_t pid;
    Tick tick;
    const char *ending; /* a constant */
} Casualty;

typedef struct Batch {
    struct Batch *next;
    bool restarts;         /* it needs no earlier batch, and describes every subject */
    bool opens_period;     /* it has a segment for every subject at `start` */
    Tick start;            /* of its period */
    Tick stop;             /* of itself */
    double boot_unix_time; /* for the segments */
    bool failed;           /* something is missing, for lack of memory */
    Segments segments;
    Segments past; /* from the state file, for a history that is still empty */
    Description *descriptions;
    size_t description_count;
    size_t description_capacity;
    Casualty *casualties;
    size_t casualty_count;
    size_t casualty_capacity;
    size_t brief_lives;
} Batch;

/* Copies the series. */
void batch_describe(Batch *batch, uint64_t serial, const Series *series, bool wants_precedent);
void batch_add_casualty(Batch *batch, Casualty casualty);

/* Both take in those that follow it. */
size_t batches_bytes(const Batch *batch);
void batches_free(Batch *batch);
