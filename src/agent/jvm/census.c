#include "agent/jvm/census.h"

#include <string.h>

enum {
    /* Two cycles of any known collector have no more pauses than this, as a rule. */
    STEPS_OF_TWO_CYCLES = 8,
};

static CollectorKind classify(const char *name)
{
    static const struct {
        const char *name;
        CollectorKind kind;
    } known[] = {
        { "Copy", COLLECTOR_YOUNG },
        { "MarkSweepCompact", COLLECTOR_FULL },
        { "PS Scavenge", COLLECTOR_YOUNG },
        { "PS MarkSweep", COLLECTOR_FULL },
        { "ParNew", COLLECTOR_YOUNG },
        { "ConcurrentMarkSweep", COLLECTOR_CYCLES },
        { "G1 Young Generation", COLLECTOR_YOUNG },
        { "G1 Old Generation", COLLECTOR_FULL },
        { "G1 Concurrent GC", COLLECTOR_IGNORED },
        { "ZGC", COLLECTOR_CYCLES },
        { "ZGC Cycles", COLLECTOR_CYCLES },
        { "ZGC Minor Cycles", COLLECTOR_YOUNG_CYCLES },
        { "ZGC Major Cycles", COLLECTOR_CYCLES },
        /* With generations this counts young cycles too. Old garbage cannot pile up, though: an old cycle
         * starts whenever that generation has grown by a share of what was live. */
        { "Shenandoah Cycles", COLLECTOR_CYCLES },
    };

    for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].kind;
    return strstr(name, "Pauses") ? COLLECTOR_IGNORED : COLLECTOR_UNKNOWN;
}

static bool is_cycles(CollectorKind kind)
{
    return kind == COLLECTOR_CYCLES || kind == COLLECTOR_YOUNG_CYCLES;
}

bool census_add_collector(Census *census, const char *name, size_t heap_pools)
{
    CollectorKind kind = classify(name);

    if (kind == COLLECTOR_IGNORED || census->collector_count == CENSUS_MAX_COLLECTORS)
        return false;
    census->collectors[census->collector_count++] = (Collector){ .kind = kind };
    census->is_g1 |= strncmp(name, "G1 ", 3) == 0;
    census->is_zgc |= strncmp(name, "ZGC", 3) == 0;
    census->is_shenandoah |= strncmp(name, "Shenandoah", 10) == 0;
    census->mixes_cycles = census->is_shenandoah && heap_pools > 1;
    census->has_cycles |= is_cycles(kind) && strcmp(name, "ConcurrentMarkSweep") != 0;
    return true;
}

static void raise_horizon(Census *census, uint64_t births)
{
    if (births > census->horizon)
        census->horizon = births;
}

/* Returns how far the count has risen. It must rise by `needed` before a whole collection has surely run. */
static uint64_t advance(Census *census, Collector *collector, uint64_t count, uint64_t births,
                        uint64_t needed)
{
    if (count < collector->count)
        return 0;

    uint64_t rise = count - collector->count;
    collector->count = count;
    if (count - collector->mark_count >= needed) {
        raise_horizon(census, collector->mark_births);
        collector->mark_count = count;
    }
    if (count == collector->mark_count)
        collector->mark_births = births;
    return rise;
}

CollectionCounts census_update(Census *census, const CensusReading *reading)
{
    CollectionCounts fresh = { 0 };
    uint64_t stops = 0;
    uint64_t pauses = advance(census, &census->pauses, reading->pauses, reading->births,
                              census->collector_count > 0 ? UINT64_MAX : STEPS_OF_TWO_CYCLES);

    for (size_t i = 0; i < census->collector_count; i++) {
        Collector *collector = &census->collectors[i];
        CollectorKind kind = collector->kind;

        /* A cycle spares what is born while it runs, and one may have been running at the mark. */
        uint64_t needed = kind == COLLECTOR_UNKNOWN ? STEPS_OF_TWO_CYCLES : is_cycles(kind) ? 2 : 1;
        uint64_t rise = advance(census, collector, reading->counts[i], reading->births, needed);

        fresh.all += rise;
        fresh.full += kind == COLLECTOR_FULL ? rise : 0;
        fresh.concurrent += kind == COLLECTOR_CYCLES ? rise : 0;
        stops += needed == 1 ? rise : 0;
    }
    if (census->collector_count == 0)
        fresh.all = pauses;

    if (stops > 0 && stops >= pauses)
        raise_horizon(census, reading->births_at_pause);
    if (census->is_g1 && pauses > stops) {
        fresh.concurrent += pauses - stops;
        fresh.all += pauses - stops;
    }

    census->births = reading->births;
    census->counts.all += fresh.all;
    census->counts.full += fresh.full;
    census->counts.concurrent += fresh.concurrent;
    return fresh;
}

bool census_update_forced(Census *census, const CensusReading *reading, bool was_idle)
{
    uint64_t births_before = census->births;
    CollectionCounts fresh = census_update(census, reading);
    bool has_full_collector = false;

    for (size_t i = 0; i < census->collector_count; i++)
        has_full_collector |= census->collectors[i].kind == COLLECTOR_FULL;
    if (has_full_collector || fresh.all == 0)
        return fresh.full > 0;

    /* A forced cycle starts after the asking, and covers the old generation whatever it was counted as. */
    raise_horizon(census, births_before);
    census->counts.concurrent += fresh.concurrent == 0;
    if (was_idle) {
        census->counts.concurrent--;
        census->counts.full++;
    }
    return true;
}
