#include "runtime/trends.h"

#include <math.h>

#include "runtime/runtimes.h"

/* Those with the most live bytes, at 92 bytes each. A site that climbs soon is one of them. */
enum {
    MAX_FOLLOWED_SITES = 512
};

struct FollowedSite {
    uint32_t index;
    ClimbMarks marks;
    float peak_bytes; /* these two are kept only where garbage lingers */
    float fall_bytes;
};

typedef struct Reading {
    const HeapTrends *memory;
    double time;
    size_t next; /* among the followed sites */
} Reading;

void heap_trends_done(HeapTrends *memory)
{
    free(TAKE_POINTER(memory->sites));
}

int heap_trends_copy(const HeapTrends *memory, HeapTrends *ret)
{
    FollowedSite *sites = calloc(memory->count + 1, sizeof *sites);

    if (!sites)
        return -ENOMEM;
    if (memory->count > 0)
        memcpy(sites, memory->sites, memory->count * sizeof *sites);
    *ret = *memory;
    ret->sites = sites;
    return 0;
}

static double objects_since(uint64_t now, uint64_t before)
{
    return now > before ? (double)(now - before) / TABLE_OBJECT_SCALE : 0;
}

static void sample_classes(HeapTrends *memory, const EstimatorSettings *settings, double time,
                           const TableHeader *header)
{
    double elapsed = time - memory->time;

    if (memory->started && elapsed <= settings->threshold_seconds)
        return;
    for (int i = 0; i < TABLE_SIZE_CLASSES; i++) {
        const TableCounts *counts = &header->size_classes[i];
        ClassDemand *class = &memory->classes[i];

        if (memory->started) {
            padded_average_sample(&class->demand,
                                  objects_since(counts->born_objects, class->born_objects) / elapsed,
                                  settings->weight_percent);
            class->recent_deaths = objects_since(counts->dead_objects, class->dead_objects);
        }
        class->born_objects = counts->born_objects;
        class->dead_objects = counts->dead_objects;
    }
    if (memory->started)
        padded_average_sample(&memory->period, elapsed, settings->weight_percent);
    memory->time = time;
}

static size_t count_above(const uint64_t *held, uint32_t count, double bytes)
{
    size_t found = 0;

    for (uint32_t i = 0; i < count; i++)
        found += (double)held[i] > bytes;
    return found;
}

/* Returns the followed site with this index, given that indexes are asked for in rising order. */
static const FollowedSite *advance_to(const HeapTrends *memory, size_t *next, uint32_t index)
{
    while (*next < memory->count && memory->sites[*next].index < index)
        ++*next;
    return *next < memory->count && memory->sites[*next].index == index ? &memory->sites[*next] : NULL;
}

static void mark_site(FollowedSite *site, unsigned scales, double held_bytes, bool collected)
{
    climb_mark(&site->marks, scales, held_bytes);
    if (collected) {
        site->peak_bytes = fmaxf(site->peak_bytes, (float)held_bytes);
        site->fall_bytes = fmaxf(site->fall_bytes, site->peak_bytes - (float)held_bytes);
    }
}

static void mark_sites(HeapTrends *memory, unsigned scales, const TableFile *file, uint32_t count)
{
    CLEANUP(freep) uint64_t *held = table_read_held(file, count);
    double threshold = 0;
    size_t chosen, next = 0, kept = 0;

    if (!held)
        return;
    while ((chosen = count_above(held, count, threshold)) > MAX_FOLLOWED_SITES)
        threshold = fmax(2 * threshold, fmax(memory->sample_bytes, 4096));
    size_t spare = runtimes[file->kind]->has_survivors ? MIN(memory->count, MAX_FOLLOWED_SITES - chosen) : 0;
    FollowedSite *followed = calloc(chosen + spare + 1, sizeof *followed);
    if (!followed)
        return;

    for (uint32_t i = 0; i < count; i++) {
        const FollowedSite *before = advance_to(memory, &next, i);

        /* A site that a collection has emptied is kept while there is room, for the sake of its fall. */
        if ((double)held[i] <= threshold) {
            if (!before || spare == 0)
                continue;
            spare--;
        }
        FollowedSite *site = &followed[kept++];
        site->index = i;
        if (before)
            *site = *before;
        else
            climb_mark_flat(&site->marks, threshold); /* it held no more than that */
        mark_site(site, scales, (double)held[i], runtimes[file->kind]->has_survivors);
    }
    free(memory->sites);
    memory->sites = followed;
    memory->count = kept;
}

void heap_trends_sample(HeapTrends *memory, const EstimatorSettings *settings, double time,
                        const TableFile *file, const TableHeader *header)
{
    unsigned scales = climb_clock_advance(&memory->clock, time);

    memory->sample_bytes = (double)header->control.sample_bytes;
    if (scales)
        mark_sites(memory, scales, file, header->sites);
    sample_classes(memory, settings, time, header);
    memory->modules = header->modules;
    memory->started = true;
}

static void visit_site(uint32_t index, const TableSite *site, double held_bytes, Stack *stack, void *context)
{
    Reading *reading = context;
    const HeapTrends *memory = reading->memory;
    const FollowedSite *followed = advance_to(memory, &reading->next, index);

    if (followed)
        climb_add_site(&stack->climb, &memory->clock, &followed->marks, reading->time,
                       (ClimbSite){ held_bytes, (double)site->counts.dead_bytes, memory->sample_bytes,
                                    followed->fall_bytes });
}

int heap_trends_add_to_profile(const HeapTrends *memory, const EstimatorSettings *settings, double time,
                               const TableFile *file, Profile *profile)
{
    double period = padded_average_value(&memory->period, settings->padding);

    for (int i = 0; i < TABLE_SIZE_CLASSES; i++) {
        double demand = padded_average_value(&memory->classes[i].demand, settings->padding);

        profile->size_classes[i].demand_per_second += demand;
        profile->size_classes[i].desired += demand * period;
        profile->size_classes[i].surplus += memory->classes[i].recent_deaths - demand * period;
    }
    return table_add_to_profile(file, profile, visit_site, &(Reading){ memory, time, 0 });
}
