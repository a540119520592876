#include "agent/common/recorder.h"

#include <errno.h>
#include <string.h>

#include "agent/common/attributes.h"
#include "agent/common/hash.h"

enum {
    /* A pool's sequence while it is being given its name, which never changes after that. */
    POOL_BEING_NAMED = 1,

    /* Naming takes some tens of instructions, unless the thread was preempted. */
    POOL_NAMING_PATIENCE = 100000,
};

static TableCapacity room;

static uint64_t at_most(uint64_t value, uint64_t max)
{
    return value < max ? value : max;
}

void recorder_init(Table *table, const TableCapacity *capacity, const TableControl *control)
{
    room = *capacity;
    table->header.magic = TABLE_MAGIC;
    table->header.version = TABLE_VERSION;
    table->header.control = *control;
    table->header.nodes = 1;
    table->header.sites = 1;
    table->nodes[0].site = RECORDER_FRAMELESS_SITE + 1;
    table->header.path_bytes = sizeof(TableSockets) + sizeof(TableAnnex);
    table_annex(table)->magic = ANNEX_MAGIC;
    table_annex(table)->version = ANNEX_VERSION;
}

TableCapacity recorder_get_capacity(void)
{
    return room;
}

void recorder_set_capacity(const TableCapacity *capacity)
{
    room = *capacity;
}

/* Either this sees a count that take() has raised, or take() sees the lower maximum. */
static void lower_maximum(uint32_t *max, uint32_t wanted, const uint32_t *count)
{
    uint32_t before = *max;

    if (wanted >= before)
        return;
    STORE(*max, wanted);

    uint32_t used = LOAD(*count);
    if (used > wanted)
        STORE(*max, at_most(used, before));
}

void recorder_shrink(Table *table, const TableCapacity *wanted)
{
    lower_maximum(&room.path_bytes, wanted->path_bytes, &table->header.path_bytes);
    lower_maximum(&room.sites, wanted->sites, &table->header.sites);
    lower_maximum(&room.nodes, wanted->nodes, &table->header.nodes);
}

TableControl recorder_get_control(const Table *table)
{
    const TableControl *control = &table->header.control;
    bool enabled = LOAD(control->enabled) != 0;

    return (TableControl){ .sample_bytes = at_most(LOAD(control->sample_bytes), TABLE_MAX_SAMPLE_BYTES),
                           .garbage = at_most(LOAD(control->garbage), TABLE_MAX_GARBAGE),
                           .enabled = enabled };
}

void recorder_set_control(Table *table, const TableControl *control)
{
    STORE(table->header.control.sample_bytes, control->sample_bytes);
    STORE(table->header.control.garbage, control->garbage);
    STORE(table->header.control.enabled, control->enabled);
}

/* The first of `amount` fresh entries. */
static uint32_t take(uint32_t *count, uint32_t amount, const uint32_t *max)
{
    uint32_t first = LOAD(*count);

    do {
        if ((uint64_t)first + amount > LOAD(*max))
            return RECORDER_FULL;
    } while (!COMPARE_EXCHANGE(*count, first, first + amount));
    return first + amount <= LOAD(*max) ? first : RECORDER_FULL;
}

uint32_t recorder_add_module(Table *table, const ModuleName *name)
{
    static const uint32_t max_modules = TABLE_MAX_MODULES;
    size_t folder_length = strlen(name->folder), length = folder_length + strlen(name->path);

    if (length > UINT16_MAX || LOAD(table->header.modules) >= TABLE_MAX_MODULES)
        return RECORDER_FULL;

    uint32_t offset = take(&table->header.path_bytes, length, &room.path_bytes);
    uint32_t index = offset == RECORDER_FULL ? RECORDER_FULL : take(&table->header.modules, 1, &max_modules);
    if (index == RECORDER_FULL)
        return RECORDER_FULL;

    TableModule *module = &table->modules[index];
    memcpy(table->paths + offset, name->folder, folder_length);
    memcpy(table->paths + offset + folder_length, name->path, length - folder_length);
    module->path_offset = offset;

    /* Part of a build ID would match no file, so one that is too long counts as none. */
    if (name->build_id_length > 0 && name->build_id_length <= TABLE_BUILD_ID_SIZE) {
        memcpy(module->build_id, name->build_id, name->build_id_length);
        module->build_id_length = name->build_id_length;
    }
    STORE(module->path_length, length);
    return index;
}

/* Returns 0 if there is none. New children go to the front, so a list's indices only fall, and it ends
 * whatever the table holds. */
static uint32_t find_sibling(const Table *table, uint32_t first, uint64_t frame)
{
    for (uint32_t node = first, bound = LOAD(room.nodes); node != 0 && node < bound;) {
        if (table->nodes[node].frame == frame)
            return node;
        bound = node;
        node = table->nodes[node].next_sibling;
    }
    return 0;
}

uint32_t recorder_child(Table *table, uint32_t parent, uint64_t frame)
{
    if (parent >= LOAD(room.nodes))
        return RECORDER_FULL;

    /* A lost race wastes a node: used again, it could come before an older sibling. */
    for (uint32_t first = LOAD(table->nodes[parent].first_child);;) {
        uint32_t node = find_sibling(table, first, frame);
        if (node != 0)
            return node;

        node = take(&table->header.nodes, 1, &room.nodes);
        if (node == RECORDER_FULL)
            return RECORDER_FULL;
        table->nodes[node] = (TableNode){ .frame = frame, .parent = parent, .next_sibling = first };
        if (COMPARE_EXCHANGE(table->nodes[parent].first_child, first, node))
            return node;
    }
}

static uint32_t take_nodes(Table *table, uint32_t count)
{
    return take(&table->header.nodes, count, &room.nodes);
}

void *recorder_find_block(Table *table, const uint32_t *entry)
{
    uint32_t first = LOAD(*entry);

    return first != 0 && (uint64_t)first + ANNEX_BLOCK_RANGES <= LOAD(room.nodes) ? &table->nodes[first]
                                                                                  : NULL;
}

/* A lost race wastes the nodes. */
void *recorder_make_block(Table *table, uint32_t *entry)
{
    uint32_t none = 0, first = LOAD(*entry) == 0 ? take_nodes(table, ANNEX_BLOCK_RANGES) : RECORDER_FULL;

    if (first != RECORDER_FULL)
        COMPARE_EXCHANGE(*entry, none, first);
    return recorder_find_block(table, entry);
}

/* The index is a branch of the tree that fans out by the hash, so it takes no memory until it is used. */
uint32_t recorder_function(Table *table, const char *text, size_t length)
{
    uint64_t hash = hash_name(0, text, length);
    const uint64_t path[] = { 0, hash >> 60, hash >> 56, hash };
    uint32_t node = 0;

    for (size_t i = 0; i < sizeof path / sizeof *path; i++)
        node = recorder_child(table, node, table_frame(ANNEX_MODULE_INDEX, path[i]));
    if (node == RECORDER_FULL)
        return RECORDER_FULL;

    uint32_t known = LOAD(table->nodes[node].site);
    if (known != 0)
        return known;

    uint32_t first = take_nodes(table, (length + sizeof(TableNode) - 1) / sizeof(TableNode));
    if (first == RECORDER_FULL)
        return RECORDER_FULL;
    memcpy(&table->nodes[first], text, length);
    return COMPARE_EXCHANGE(table->nodes[node].site, known, first) ? first : known;
}

uint32_t recorder_site(Table *table, uint32_t node, uint32_t marks)
{
    if (marks != 0)
        node = recorder_child(table, node, table_frame(TABLE_MODULE_MARKS, marks));
    if (node >= LOAD(room.nodes))
        return RECORDER_FULL;

    /* A node holds its site's index plus one. */
    uint32_t known = LOAD(table->nodes[node].site);
    if (known == 0) {
        uint32_t site = take(&table->header.sites, 1, &room.sites);
        if (site == RECORDER_FULL)
            return RECORDER_FULL;

        table->sites[site].notes = marks;
        STORE(table->sites[site].node, node);
        if (COMPARE_EXCHANGE(table->nodes[node].site, known, site + 1))
            return site;
    }
    return known <= LOAD(room.sites) ? known - 1 : RECORDER_FULL;
}

static TableCounts *sum_of(Table *table, const HeapSample *sample)
{
    return sample->size_class == RECORDER_MAPPED      ? &table_annex(table)->mapped
           : sample->size_class == RECORDER_INHERITED ? &table_annex(table)->unclassed
                                                      : &table->header.size_classes[sample->size_class];
}

void recorder_keep_peaks(Table *table)
{
    STORE(table_annex(table)->peak_serial, 1);
}

static bool counts_for_peak(Table *table, const HeapSample *sample)
{
    return LOAD(table_annex(table)->peak_serial) != 0 && sample->size_class < TABLE_SIZE_CLASSES;
}

/* The counts are read first, since nobody changes them before the serial has been replaced. */
static void save_peak(Table *table, uint32_t site)
{
    TableAnnex *annex = table_annex(table);
    TablePeak *block = recorder_make_block(table, &annex->peak_blocks[site / ANNEX_BLOCK_PEAKS]);

    if (!block)
        return;

    const TableCounts *counts = &table->sites[site].counts;
    TablePeak *saved = &block[site % ANNEX_BLOCK_PEAKS];
    uint64_t before = LOAD(saved->serial), serial = LOAD(annex->peak_serial);
    uint64_t dead_bytes = LOAD(counts->dead_bytes), dead_objects = LOAD(counts->dead_objects);
    uint64_t born_bytes = LOAD(counts->born_bytes), born_objects = LOAD(counts->born_objects);

    if (before != serial && COMPARE_EXCHANGE(saved->serial, before, serial)) {
        saved->bytes = born_bytes - at_most(dead_bytes, born_bytes);
        saved->objects = born_objects - at_most(dead_objects, born_objects);
    }
}

static void raise_peak(TableAnnex *annex, uint64_t added_bytes)
{
    uint64_t bytes = FETCH_ADD(annex->own_bytes, added_bytes) + added_bytes;

    for (uint64_t peak = LOAD(annex->peak_bytes); (int64_t)(bytes - peak) > 0;)
        if (COMPARE_EXCHANGE(annex->peak_bytes, peak, bytes)) {
            FETCH_ADD(annex->peak_serial, 1);
            return;
        }
}

void recorder_count_birth(Table *table, const HeapSample *sample)
{
    TableCounts *all[] = { &table->sites[sample->site].counts, sum_of(table, sample),
                           &table_annex(table)->python_objects };
    bool may_peak = counts_for_peak(table, sample);

    if (may_peak)
        save_peak(table, sample->site);
    for (size_t i = 0; i < (sample->is_python ? 3 : 2); i++) {
        FETCH_ADD(all[i]->born_bytes, sample->weight.bytes);
        FETCH_ADD(all[i]->born_objects, sample->weight.objects);
    }
    if (may_peak)
        raise_peak(table_annex(table), sample->weight.bytes);
    if (sample->size_class != RECORDER_INHERITED)
        FETCH_ADD(table->header.samples, 1);
}

void recorder_count_death(Table *table, const HeapSample *sample)
{
    TableCounts *all[] = { &table->sites[sample->site].counts, sum_of(table, sample),
                           &table_annex(table)->python_objects };

    if (counts_for_peak(table, sample)) {
        save_peak(table, sample->site);
        FETCH_SUB(table_annex(table)->own_bytes, sample->weight.bytes);
    }
    for (size_t i = 0; i < (sample->is_python ? 3 : 2); i++) {
        FETCH_ADD(all[i]->dead_bytes, sample->weight.bytes);
        FETCH_ADD(all[i]->dead_objects, sample->weight.objects);
    }

    uint64_t earlier = FETCH_ADD(table->header.deaths, 1);
    TableGarbage *slot = &table->garbage[earlier % TABLE_MAX_GARBAGE];

    STORE_RELEASE(slot->number, 0);
    STORE_RELEASE(slot->bytes, sample->weight.bytes);
    STORE_RELEASE(slot->objects, at_most(sample->weight.objects, UINT32_MAX));
    STORE_RELEASE(slot->site, sample->site);
    STORE_RELEASE(slot->number, earlier + 1);
}

void recorder_count_late_death(Table *table, const HeapSample *sample)
{
    uint32_t *notes = &table->sites[sample->site].notes;

    if (sample->site != RECORDER_FRAMELESS_SITE && LOAD(*notes) / TABLE_LATE_DEATH < TABLE_MAX_LATE_DEATHS)
        FETCH_ADD(*notes, TABLE_LATE_DEATH);
}

void recorder_count_drop(Table *table)
{
    FETCH_ADD(table->header.dropped_samples, 1);
}

void recorder_count_loss(Table *table)
{
    recorder_count_drop(table);
    FETCH_ADD(table_annex(table)->uncounted_samples, 1);
}

/* `sequence` is the odd one that this thread set. */
static void finish_pool(TablePool *pool, uint64_t sequence, uint64_t used_bytes, uint64_t limit_bytes)
{
    STORE(pool->used_bytes, used_bytes);
    STORE(pool->limit_bytes, limit_bytes);
    STORE(pool->sequence, sequence + 1);
}

int recorder_report_pool(Table *table, const char *name, uint64_t used_bytes, uint64_t limit_bytes)
{
    size_t length = name ? strnlen(name, TABLE_POOL_NAME_SIZE) : 0;

    if (length == 0 || length == TABLE_POOL_NAME_SIZE)
        return -EINVAL;

    for (size_t i = 0; i < TABLE_MAX_POOLS; i++) {
        TablePool *pool = &table->header.pools[i];
        uint64_t sequence = LOAD(pool->sequence);

        if (sequence == 0 && COMPARE_EXCHANGE(pool->sequence, sequence, POOL_BEING_NAMED)) {
            memcpy(pool->name, name, length + 1);
            finish_pool(pool, POOL_BEING_NAMED, used_bytes, limit_bytes);
            return 0;
        }
        for (int tries = 0; sequence == POOL_BEING_NAMED; sequence = LOAD(pool->sequence))
            if (++tries > POOL_NAMING_PATIENCE)
                return -EAGAIN;
        if (memcmp(pool->name, name, length + 1) != 0)
            continue;

        /* Of two reports at once, either may count as the later. */
        if (sequence % 2 == 0 && COMPARE_EXCHANGE(pool->sequence, sequence, sequence + 1))
            finish_pool(pool, sequence + 1, used_bytes, limit_bytes);
        return 0;
    }
    return -ENOSPC;
}

void recorder_copy(Table *to, const Table *from)
{
    const TableHeader *header = &from->header;

    to->header = *header;
    memcpy(to->modules, from->modules, at_most(header->modules, TABLE_MAX_MODULES) * sizeof(TableModule));
    memcpy(to->paths, from->paths, at_most(header->path_bytes, room.path_bytes));
    if (room.path_bytes == TABLE_MAX_PATH_BYTES && *((const char *)from + ANNEX_MEMORY_OFFSET) != 0)
        memcpy((char *)to + ANNEX_MEMORY_OFFSET, (const char *)from + ANNEX_MEMORY_OFFSET,
               ANNEX_MEMORY_BYTES);
    memcpy(to->garbage, from->garbage, at_most(header->deaths, TABLE_MAX_GARBAGE) * sizeof(TableGarbage));
    memcpy(to->sites, from->sites, at_most(header->sites, room.sites) * sizeof(TableSite));
    memcpy(to->nodes, from->nodes, at_most(header->nodes, room.nodes) * sizeof(TableNode));
}
