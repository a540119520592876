/* What must be remembered between readings of an agent's table: which sites climb, and each size class's
 * demand. Start from `{ 0 }`. */
#pragma once

#include "model/process.h"
#include "runtime/table.h"
#include "stats/estimator.h"

typedef struct FollowedSite FollowedSite;

typedef struct ClassDemand {
    uint64_t born_objects;
    uint64_t dead_objects;
    double recent_deaths;
    PaddedAverage demand;
} ClassDemand;

typedef struct HeapTrends {
    bool started;
    uint32_t modules; /* in the table */
    double time;
    double sample_bytes;
    PaddedAverage period;
    ClassDemand classes[TABLE_SIZE_CLASSES];

    ClimbClock clock;
    uint64_t round; /* of the annex, and when it began; see is_stale() */
    double round_time;
    double round_seconds; /* that the one before lasted */
    bool came_late;       /* much of the heap may be older than the sampling */
    ClimbMarks unseen[2];
    double unseen_bytes[2]; /* see Profile */
    ClimbMarks whole;
    double whole_bytes; /* likewise; 0 if unknown */
    OldCollections old_collections;
    double old_collection_time; /* of the latest whose garbage has gone */
    double cycle_time;          /* of a later concurrent one, or 0 */
    FollowedSite *sites;        /* in the table's order */
    size_t count;
} HeapTrends;

void heap_trends_done(HeapTrends *memory);

/* Returns 0 or -ENOMEM. */
int heap_trends_copy(const HeapTrends *memory, HeapTrends *ret);

void heap_trends_sample(HeapTrends *memory, const EstimatorSettings *settings, double time,
                        const Process *process, const TableFile *file, const TableHeader *header);

/* The marks are kept in the table itself, where the next daemon finds them. Either may do nothing. */
void heap_trends_save(const HeapTrends *memory, const TableFile *file);
void heap_trends_restore(HeapTrends *memory, const TableFile *file, double time);

/* Adds the table, and what is remembered of it, to a profile. */
int heap_trends_add_to_profile(const HeapTrends *memory, const EstimatorSettings *settings, double time,
                               const TableFile *file, Profile *profile);
