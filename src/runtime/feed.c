#include "runtime/feed.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>

#include "agent/common/recorder.h"
#include "base/buffer.h"

enum {
    MAX_NODES = 1 << 16,
    MAX_SITES = 1 << 14,

    /* For all feeds together. Past it, each may still have the second figure. */
    BUDGET_NODES = 1 << 20,
    ASSURED_NODES = 2048,
    NODES_PER_SITE = MAX_NODES / MAX_SITES,

    MAX_NAME_BYTES = 255,
};

/* No host has this much, and sums of such figures still fit. */
#define MAX_FIGURE 0x1p48

typedef struct Listed {
    Amount allocated;
    Amount live;
} Listed;

struct Feed {
    Table *table;
    int fd; /* until it is taken */
    bool is_listed;
    uint32_t nodes; /* as counted in all_nodes */

    /* The listing in hand, by site. */
    Listed *listed;
    size_t listed_count;
    size_t listed_capacity;
    bool is_spoilt;
    uint64_t dropped;
};

static uint32_t all_nodes;

static TableCapacity capacity_of(const Feed *feed)
{
    uint32_t spare = BUDGET_NODES - MIN(all_nodes, BUDGET_NODES);
    uint32_t nodes = MIN(MAX(feed->nodes + spare, ASSURED_NODES), MAX_NODES);

    return (TableCapacity){ .sites = MAX(nodes / NODES_PER_SITE, feed->table->header.sites), .nodes = nodes };
}

/* Call before each use of the recorder. */
static Table *turn_to(Feed *feed)
{
    all_nodes += feed->table->header.nodes - feed->nodes;
    feed->nodes = feed->table->header.nodes;

    TableCapacity capacity = capacity_of(feed);
    recorder_set_capacity(&capacity);
    return feed->table;
}

Feed *feed_get(RuntimeState *state)
{
    if (state->feed)
        return state->feed;

    CLEANUP(freep) Feed *feed = malloc(sizeof *feed);
    CLEANUP(closep) int fd = memfd_create("memmond-feed", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!feed || fd < 0 || ftruncate(fd, sizeof(Table)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        return NULL;

    Table *table = mmap(NULL, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (table == MAP_FAILED)
        return NULL;
    madvise(table, sizeof(Table), MADV_DONTFORK);
    madvise(table, sizeof(Table), MADV_NOHUGEPAGE);
    recorder_init(table, &(TableCapacity){ 0 }, &(TableControl){ 0, TABLE_DEFAULT_GARBAGE, .enabled = true });
    table->header.agent = state->type->kind;
    *feed = (Feed){ table, .fd = TAKE_FD(fd) };
    return state->feed = TAKE_POINTER(feed);
}

void feed_drop(RuntimeState *state)
{
    Feed *feed = TAKE_POINTER(state->feed);

    if (!feed)
        return;
    all_nodes -= feed->nodes;
    munmap(feed->table, sizeof(Table));
    closep(&feed->fd);
    free(feed->listed);
    free(feed);
}

int feed_take_table(Feed *feed)
{
    return feed && feed->is_listed ? TAKE_FD(feed->fd) : -1;
}

bool feed_is_crowded(const Feed *feed)
{
    TableCapacity capacity = capacity_of(feed);

    return feed->table->header.nodes > capacity.nodes / 2 || feed->table->header.sites > capacity.sites / 2;
}

uint32_t feed_frame(Feed *feed, uint32_t parent, uint32_t module, const SourceLine *line)
{
    Table *table = turn_to(feed);
    char text[ANNEX_FUNCTION_BYTES];

    if (parent == FEED_FULL)
        return FEED_FULL;

    size_t length = (size_t)snprintf(text, sizeof text, "%.*s%c%.*s", MAX_NAME_BYTES, line->function, '\0',
                                     (int)sizeof text - MAX_NAME_BYTES - 2, line->file);
    uint32_t function = recorder_function(table, text, length + 1);
    return function == RECORDER_FULL
               ? FEED_FULL
               : recorder_child(
                     table, parent,
                     table_named_frame(module, function, line->line <= UINT16_MAX ? line->line : 0));
}

uint32_t feed_site(Feed *feed, uint32_t node, unsigned marks)
{
    return recorder_site(turn_to(feed), node, marks);
}

/* Mapped memory has its site without frames from the start, too. */
void feed_begin(Feed *feed)
{
    feed_site(feed, 0, TABLE_MARK_MAPPED);
    feed->listed_count = 0;
    feed->is_spoilt = false;
    feed->dropped = 0;
}

static void add_amount(Amount *sum, Amount amount)
{
    sum->bytes += fmin(fmax(amount.bytes, 0), MAX_FIGURE);
    sum->objects += fmin(fmax(amount.objects, 0), MAX_FIGURE / TABLE_OBJECT_SCALE);
}

/* Index 0 stands for the site without frames, of whichever kind the listing is. */
void feed_add(Feed *feed, uint32_t site, Amount allocated, Amount live)
{
    if (site >= feed->table->header.sites) {
        feed->dropped += live.bytes > 0;
        site = 0;
    }
    if (array_reserve(&feed->listed, &feed->listed_capacity, site + 1, sizeof(Listed)) < 0) {
        feed->is_spoilt = true;
        return;
    }
    while (feed->listed_count <= site)
        feed->listed[feed->listed_count++] = (Listed){ { 0, 0 }, { 0, 0 } };
    add_amount(&feed->listed[site].allocated, allocated);
    add_amount(&feed->listed[site].live, live);
}

/* Both counts only rise. */
static void settle(uint64_t *born, uint64_t *dead, double allocated, double live, bool is_cumulative)
{
    uint64_t held = (uint64_t)fmin(live, MAX_FIGURE);
    uint64_t total = (is_cumulative ? 0 : *born) + (uint64_t)fmin(allocated, MAX_FIGURE);

    *born = MAX(MAX(*born, total), *dead + held);
    *dead = *born - held;
}

static void note_garbage(Table *table, uint32_t site, const TableCounts *before, const TableCounts *after)
{
    uint64_t number = ++table->header.deaths;

    table->garbage[(number - 1) % TABLE_MAX_GARBAGE] =
        (TableGarbage){ number, after->dead_bytes - before->dead_bytes,
                        (uint32_t)MIN(after->dead_objects - before->dead_objects, UINT32_MAX), site };
}

static TableCounts settle_site(Table *table, uint32_t site, const Listed *listed, bool is_cumulative)
{
    TableCounts counts = table->sites[site].counts;

    settle(&counts.born_bytes, &counts.dead_bytes, listed->allocated.bytes, listed->live.bytes,
           is_cumulative);
    settle(&counts.born_objects, &counts.dead_objects, listed->allocated.objects * TABLE_OBJECT_SCALE,
           listed->live.objects * TABLE_OBJECT_SCALE, is_cumulative);
    if (counts.dead_bytes > table->sites[site].counts.dead_bytes)
        note_garbage(table, site, &table->sites[site].counts, &counts);
    return table->sites[site].counts = counts;
}

static void settle_sites(Feed *feed, const Listing *listing)
{
    Table *table = feed->table;
    uint32_t frameless = feed_site(feed, 0, listing->is_mapped ? TABLE_MARK_MAPPED : 0);
    TableCounts sum = { 0 };

    for (uint32_t site = 0; site < table->header.sites; site++) {
        Listed listed = site < feed->listed_count ? feed->listed[site] : (Listed){ { 0, 0 }, { 0, 0 } };

        if (!(table->sites[site].notes & TABLE_MARK_MAPPED) == listing->is_mapped)
            continue;
        if (site == frameless && site != 0 && feed->listed_count > 0) {
            add_amount(&listed.allocated, feed->listed[0].allocated);
            add_amount(&listed.live, feed->listed[0].live);
        }

        TableCounts counts = settle_site(table, site, &listed, listing->is_cumulative);
        sum = (TableCounts){ sum.born_bytes + counts.born_bytes, sum.born_objects + counts.born_objects,
                             sum.dead_bytes + counts.dead_bytes, sum.dead_objects + counts.dead_objects };
    }
    *(listing->is_mapped ? &table_annex(table)->mapped : &table_annex(table)->unclassed) = sum;
}

void feed_end(Feed *feed, const Listing *listing)
{
    TableHeader *header = &feed->table->header;
    TableAnnex *annex = table_annex(feed->table);
    uint64_t samples = (uint64_t)fmin(fmax(listing->samples, 0), MAX_FIGURE);

    if (!feed->is_spoilt) {
        settle_sites(feed, listing);
        annex->round += listing->is_new_round || annex->round == 0;
        annex->attach_unix_seconds = annex->attach_unix_seconds ?: (uint64_t)listing->attach_unix_time;
        header->samples = listing->is_cumulative ? MAX(samples, header->samples) : header->samples + samples;
        header->dropped_samples = MAX(header->dropped_samples, feed->dropped);
        header->control.sample_bytes = (uint64_t)fmin(fmax(listing->sample_bytes, 0), TABLE_MAX_SAMPLE_BYTES);
        feed->is_listed = true;
    }
    free(TAKE_POINTER(feed->listed));
    feed->listed_count = feed->listed_capacity = 0;
}
