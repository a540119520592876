/* Sums tables into a profile, one at a time, so that the reading can be left to another thread. The loop
 * chooses the tables, and then takes turns with that thread: sum_take_next(), sum_add_taken(), and so on. A
 * table that goes meanwhile is left out. Start from SUM_NONE. Errors are negative errno. */
#pragma once

#include "ingest/agents.h"

typedef struct SumPart {
    uint64_t serial; /* of the table */
    uint64_t family;
    pid_t pid;
    AgentKind kind;
    bool was_replaced; /* by exec() */
    bool is_unwanted;
    double heap_bytes;
    double left_bytes; /* by a process that has exited */
    double peak_bytes;
    bool added;
    TableBaseline baseline;
} SumPart;

typedef struct Sum {
    const Agents *agents;
    bool departed;
    bool at_peak;
    SumPart *parts;
    size_t count;
    size_t capacity;
    size_t next;
    size_t withheld; /* tables that the filter refused */
    Profile *profile;

    /* The table in hand, which shares nothing with the loop. */
    TableFile file;
    HeapTrends memory;
    EstimatorSettings settings;
    double time;
} Sum;

#define SUM_NONE ((Sum){ .file.fd = -1 })

void sum_done(Sum *sum);

/* `process` is NULL for one that has exited. */
typedef bool SumFilter(const Process *process, const void *context);

/* Chooses the tables of one process, of a group's members, or for NULL of the departed. `kinds` has a bit for
 * each AgentKind that is wanted. */
int sum_choose(Sum *sum, const Model *model, const Agents *agents, const Subject *subject, unsigned kinds,
               SumFilter *filter, const void *context);

/* Of those, keeps for each process the one with its program's own stacks: a runtime's native stacks would
 * bury them. Leaves out a program that was replaced by another, unless `at_peak`. With that, only the table
 * with the highest peak is summed, as it was then. */
void sum_keep_main(Sum *sum, bool at_peak);

/* The memory that the profile may need, up to PROFILE_MAX_BYTES. */
size_t sum_profile_bytes(const Sum *sum);

/* For a profile of what happens from now on. The first says how much memory the second will take. */
size_t sum_plan_baseline(Sum *sum);
int sum_take_baseline(Sum *sum);
void sum_drop_baseline(Sum *sum);

/* Returns 1 with the next table in hand, or 0 if none is left. `now` is since boot. */
int sum_take_next(Sum *sum, const Model *model, double now);

/* Call last. Of processes that have exited, the total includes those that were left out. */
void sum_end(Sum *sum);

/* On any thread. */
int sum_add_taken(Sum *sum);
