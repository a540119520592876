#include "runtime/trends.h"

#include <math.h>
#include <sys/uio.h>

#include "base/file.h"
#include "model/pool.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

/* Those with the most live bytes, at 108 bytes each. A site that climbs soon is one of them. */
enum {
    MAX_FOLLOWED_SITES = 512,
    SAVED_VERSION = 1,
    /* They are also saved with each mark at this scale, in case the daemon is killed. */
    SAVING_SCALE = 3,
};

/* In samples. A site that never held more has too little to fall. */
#define NOTABLE_SAMPLES 2

/* A site that frees more of what it allocates makes temporaries, which young collections find. */
#define MAX_CACHE_TURNOVER 0.8

/* From the first sign of a concurrent collection until the marks show what it has freed. */
#define CYCLE_SECONDS 15

/* Go collects at least every two minutes. */
#define MIN_ROUND_PATIENCE_SECONDS 150

/* By about this much, the size of a steady heap differs between collections. */
#define WHOLE_JITTER_SHARE 0.02
#define WHOLE_JITTER_BYTES (1 << 20)

struct FollowedSite {
    uint32_t index;
    ClimbMarks marks;
    float peak_bytes; /* these two are kept only where garbage lingers */
    float fall_bytes;
};

/* At ANNEX_MEMORY_OFFSET, and followed by the sites. */
typedef struct SavedTrends {
    uint8_t version; /* never 0 */
    uint8_t came_late;
    uint32_t count;
    ClimbClock clock;
    ClimbMarks unseen[2];
} SavedTrends;

static_assert(sizeof(SavedTrends) + MAX_FOLLOWED_SITES * sizeof(FollowedSite) <= ANNEX_MEMORY_BYTES,
              "they fit");

typedef struct Reading {
    const HeapTrends *memory;
    Profile *profile;
    bool has_survivors;
    bool counts_late_deaths;
    double time;
    size_t next;      /* among the followed sites */
    ClimbPlace since; /* for a profile of what has been added */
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
    size_t spare = MIN(memory->count, MAX_FOLLOWED_SITES - chosen);
    FollowedSite *followed = calloc(chosen + spare + 1, sizeof *followed);
    if (!followed)
        return;

    for (uint32_t i = 0; i < count; i++) {
        const FollowedSite *before = advance_to(memory, &next, i);

        /* A site that has been emptied is kept while there is room, for the sake of its fall. */
        if ((double)held[i] <= threshold) {
            if (!before || spare == 0 ||
                (before->fall_bytes + before->peak_bytes == 0 &&
                 climb_highest_mark(&before->marks) <= NOTABLE_SAMPLES * memory->sample_bytes))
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

static void sample_whole(HeapTrends *memory, unsigned scales, const Process *process, const TableFile *file)
{
    const Pool *pool = pool_find(process, runtime_infos[file->kind]->sampled_pool);

    if (!pool)
        return;
    if (memory->whole_bytes == 0)
        climb_mark_flat(&memory->whole, pool_consumption(pool));
    climb_mark(&memory->whole, scales, memory->whole_bytes = pool_consumption(pool));
}

/* A collected heap fills memory that the process has had all along. So its stacks are set against its pool,
 * or where garbage lingers against nothing. */
static void sample_unseen(HeapTrends *memory, unsigned scales, const Process *process, const TableFile *file,
                          const TableHeader *header, const TableAnnex *annex)
{
    if (!memory->started && annex->attach_unix_seconds != 0)
        memory->came_late = true;
    memory->came_late |= !header->control.enabled;
    if (!memory->came_late || runtimes[file->kind]->has_survivors)
        return;

    double seen = table_live_total(header, annex) + table_live_bytes(&annex->mapped);
    const ProcStatus *status = &process->status;
    double wholes[] = { status->anon_bytes + status->swap_bytes + status->shmem_bytes,
                        status->virtual_bytes };

    if (annex->round != 0)
        wholes[0] = wholes[1] = memory->whole_bytes + table_live_bytes(&annex->mapped);
    for (size_t i = 0; i < ARRAY_SIZE(wholes) && !isnan(wholes[i]); i++) {
        if (memory->unseen_bytes[i] == 0 && climb_highest_mark(&memory->unseen[i]) == 0)
            climb_mark_flat(&memory->unseen[i], wholes[i] - seen);
        climb_mark(&memory->unseen[i], scales, memory->unseen_bytes[i] = wholes[i] - seen);
    }
}

static void note_collections(HeapTrends *memory, double time, OldCollections counts)
{
    if (memory->cycle_time > 0 && time - memory->cycle_time > CYCLE_SECONDS) {
        memory->old_collection_time = fmax(memory->old_collection_time, memory->cycle_time);
        memory->cycle_time = 0;
    }
    if (memory->started && counts.full > memory->old_collections.full)
        memory->old_collection_time = time;
    if (memory->started && counts.concurrent > memory->old_collections.concurrent && memory->cycle_time == 0)
        memory->cycle_time = time;
    memory->old_collections = counts;
}

/* Counts that change only at collections are marked only then, or a leak would seem to pause between them. If
 * none comes for long, the heap has indeed stopped changing. */
static bool is_stale(HeapTrends *memory, double time, uint64_t round)
{
    if (round != memory->round) {
        memory->round_seconds = memory->round == 0 ? 0 : time - memory->round_time;
        memory->round = round;
        memory->round_time = time;
        return false;
    }
    return round != 0 &&
           time - memory->round_time < fmax(MIN_ROUND_PATIENCE_SECONDS, 2 * memory->round_seconds);
}

void heap_trends_sample(HeapTrends *memory, const EstimatorSettings *settings, double time,
                        const Process *process, const TableFile *file, const TableHeader *header)
{
    TableAnnex annex = annex_read(file->fd);
    unsigned scales = is_stale(memory, time, annex.round) ? 0 : climb_clock_advance(&memory->clock, time);

    memory->sample_bytes = (double)header->control.sample_bytes;
    if (scales)
        mark_sites(memory, scales, file, header->sites);
    if (annex.round != 0)
        sample_whole(memory, scales, process, file);
    sample_unseen(memory, scales, process, file, header, &annex);
    if (runtimes[file->kind]->has_survivors)
        note_collections(memory, time, runtimes[file->kind]->old_collections(process));
    sample_classes(memory, settings, time, header);
    if (memory->started && scales & 1U << SAVING_SCALE && annex.round == 0)
        heap_trends_save(memory, file);
    memory->modules = header->modules;
    memory->started = true;
}

static bool has_room_for_marks(int fd)
{
    TableHeader header;

    return table_read_header(fd, &header) == 0 && header.path_bytes <= TABLE_MAX_PATH_BYTES / 2;
}

void heap_trends_save(const HeapTrends *memory, const TableFile *file)
{
    SavedTrends saved;

    if (memory->count == 0 || !has_room_for_marks(file->fd))
        return;
    memset(&saved, 0, sizeof saved); /* the padding too, which the process can read */
    saved.version = SAVED_VERSION;
    saved.came_late = memory->came_late;
    saved.count = (uint32_t)memory->count;
    saved.clock = memory->clock;
    memcpy(saved.unseen, memory->unseen, sizeof saved.unseen);

    const struct iovec parts[] = { { &saved, sizeof saved },
                                   { memory->sites, memory->count * sizeof(FollowedSite) } };
    UNUSED ssize_t written = pwritev(file->fd, parts, ARRAY_SIZE(parts), ANNEX_MEMORY_OFFSET);
}

static bool sites_are_sound(const FollowedSite *sites, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((i > 0 && sites[i].index <= sites[i - 1].index) || !climb_marks_are_sound(&sites[i].marks) ||
            !(sites[i].fall_bytes >= 0 && sites[i].fall_bytes <= sites[i].peak_bytes &&
              sites[i].peak_bytes <= 0x1p64F))
            return false;
    return true;
}

void heap_trends_restore(HeapTrends *memory, const TableFile *file, double time)
{
    SavedTrends saved;

    if (file_read_exactly(file->fd, &saved, sizeof saved, ANNEX_MEMORY_OFFSET) < 0 ||
        saved.version != SAVED_VERSION || saved.count > MAX_FOLLOWED_SITES || !has_room_for_marks(file->fd) ||
        !climb_clock_is_sound(&saved.clock, time) || !climb_marks_are_sound(&saved.unseen[0]) ||
        !climb_marks_are_sound(&saved.unseen[1]))
        return;

    CLEANUP(freep)
    FollowedSite *sites =
        file_read_array(file->fd, ANNEX_MEMORY_OFFSET + sizeof saved, saved.count, sizeof *sites);
    if (!sites || !sites_are_sound(sites, saved.count))
        return;
    *memory = (HeapTrends){ .clock = saved.clock,
                            .came_late = saved.came_late,
                            .unseen = { saved.unseen[0], saved.unseen[1] },
                            .sites = TAKE_POINTER(sites),
                            .count = saved.count };
}

/* A cache's old entries linger until the whole heap is collected, and until then it looks like a leak. It
 * gives itself away by the entries that were replaced while they were young. */
static bool may_be_cache(const HeapTrends *memory, const TableCounts *counts)
{
    double dead = (double)counts->dead_bytes;

    return dead > NOTABLE_SAMPLES * memory->sample_bytes &&
           dead < MAX_CACHE_TURNOVER * (double)counts->born_bytes;
}

static double replaced_bytes(const Reading *reading, uint32_t index, const TableSite *site)
{
    const TableCounts *counts = &site->counts;
    uint32_t deaths = site->notes / TABLE_LATE_DEATH;
    double object_bytes =
        TABLE_OBJECT_SCALE * (double)counts->born_bytes / fmax((double)counts->born_objects, 1);

    if (!reading->counts_late_deaths || index == 0 || site->notes & TABLE_MARK_MAPPED ||
        deaths >= TABLE_MAX_LATE_DEATHS)
        return (double)counts->dead_bytes;
    return fmin(deaths * (reading->memory->sample_bytes + object_bytes), (double)counts->dead_bytes);
}

/* What a site held then counts as dead. One that is too small to be followed has added nothing. */
static void take_off_earlier(const Reading *reading, const FollowedSite *followed, const TableSite *site,
                             double held_bytes, Stack *stack)
{
    const TableCounts *counts = &site->counts;
    double bytes = (double)(counts->born_bytes - MIN(counts->dead_bytes, counts->born_bytes));
    double objects = objects_since(counts->born_objects, counts->dead_objects);
    double added =
        followed ? held_bytes - followed->marks.bytes[reading->since.scale][reading->since.mark] : 0;

    stack->dead.bytes += bytes - added;
    stack->dead.objects += bytes > 0 ? objects * (1 - added / bytes) : 0;
}

static void visit_site(uint32_t index, const TableSite *site, double held_bytes, Stack *stack, void *context)
{
    Reading *reading = context;
    const HeapTrends *memory = reading->memory;
    const FollowedSite *followed = advance_to(memory, &reading->next, index);
    ClimbEvidence all = { .variance = 0 }, sure = { .variance = 0 };

    if (reading->profile->since_time != 0)
        take_off_earlier(reading, followed, site, held_bytes, stack);
    if (!followed)
        return;

    /* One temporary may be live at any mark. */
    double replaced = replaced_bytes(reading, index, site);
    stack->replaced_bytes += (float)replaced;
    climb_add_site(&all, &memory->clock, &followed->marks, reading->time,
                   (ClimbSite){ held_bytes,
                                fmin(replaced + memory->sample_bytes, (double)site->counts.dead_bytes),
                                memory->sample_bytes, followed->fall_bytes });

    bool is_in_doubt = reading->has_survivors && may_be_cache(memory, &site->counts);
    climb_add_share(&sure, &all,
                    is_in_doubt ? climb_scales_since(&memory->clock, memory->old_collection_time) : ~0U, 1);
    sure.variance = all.variance;
    reading->profile->growth_is_in_doubt |= is_in_doubt && climb_rate(&all) > 0 && climb_rate(&sure) == 0;
    climb_add_share(&stack->climb, &sure, ~0U, 1);
    stack->climb.variance += sure.variance;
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
    for (size_t i = 0; memory->came_late && i < ARRAY_SIZE(memory->unseen); i++)
        climb_add_site(&profile->unseen[i], &memory->clock, &memory->unseen[i], time,
                       (ClimbSite){ .live_bytes = memory->unseen_bytes[i] });
    if (memory->whole_bytes > 0)
        climb_add_site(
            &profile->whole, &memory->clock, &memory->whole, time,
            (ClimbSite){ memory->whole_bytes,
                         .fall_bytes = WHOLE_JITTER_BYTES + WHOLE_JITTER_SHARE * memory->whole_bytes });

    ClimbPlace since = climb_find_mark(&memory->clock, profile->since_time);
    if (profile->since_time != 0 && memory->clock.counts[0] > 0)
        profile->since_seconds =
            fmax(profile->since_seconds, time - memory->clock.times[since.scale][since.mark]);

    bool has_survivors = runtimes[file->kind]->has_survivors;
    return table_add_to_profile(file, profile, visit_site,
                                &(Reading){ memory, profile, has_survivors,
                                            file->kind == AGENT_NATIVE && annex_read(file->fd).version != 0,
                                            time, 0, since });
}
