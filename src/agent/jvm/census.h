/* Works out, from the collectors' own counts and the pauses that JVMTI reports, what kinds of collection have
 * run and which samples they could have freed. Samples are numbered in the order of their births. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CENSUS_MAX_COLLECTORS = 4,
};

typedef enum CollectorKind {
    COLLECTOR_IGNORED, /* counts the pauses of another */
    COLLECTOR_YOUNG,
    COLLECTOR_FULL,
    COLLECTOR_YOUNG_CYCLES,
    COLLECTOR_CYCLES,
    COLLECTOR_UNKNOWN, /* counts something that may be only a step of a collection */
} CollectorKind;

typedef struct Collector {
    CollectorKind kind;
    uint64_t count;
    uint64_t mark_count; /* `mark_births` samples had been born while the count was still this */
    uint64_t mark_births;
} Collector;

typedef struct CollectionCounts {
    uint64_t all;
    uint64_t full;
    uint64_t concurrent;
} CollectionCounts;

/* Start from zeros, and add the collectors. With none, each pause counts as a collection. */
typedef struct Census {
    Collector collectors[CENSUS_MAX_COLLECTORS];
    size_t collector_count;
    bool is_g1; /* whose other pauses are those of its concurrent cycles */
    bool is_zgc;
    bool is_shenandoah;
    bool has_cycles;   /* so the old generation grows between collections, too */
    bool mixes_cycles; /* young ones are counted as concurrent */

    Collector pauses;
    uint64_t births; /* at the last reading */
    CollectionCounts counts;
    uint64_t horizon; /* a collection could have freed each sample below this number */
} Census;

/* No pause may fall between the readings of `pauses` and `counts`, and `births` is read before both. */
typedef struct CensusReading {
    uint64_t births;
    uint64_t births_at_pause; /* the latest one */
    uint64_t pauses;
    uint64_t counts[CENSUS_MAX_COLLECTORS];
} CensusReading;

/* Takes the name of a GarbageCollectorMXBean. Returns false if its count is of no use. */
bool census_add_collector(Census *census, const char *name, size_t heap_pools);

/* Returns the collections since the last reading. */
CollectionCounts census_update(Census *census, const CensusReading *reading);

/* The same, after a collection was asked for and waited for. Returns whether one ran over the whole heap. A
 * cycle counts as a full collection if the program `was_idle`, since it then left only what is reachable. */
bool census_update_forced(Census *census, const CensusReading *reading, bool was_idle);
