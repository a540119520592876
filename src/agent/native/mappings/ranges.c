#include "agent/native/mappings/ranges.h"

#include "agent/common/attributes.h"

enum {
    /* Ranges may take one in this many of the nodes. */
    NODE_SHARE = 8
};

static TableRange *find_block(Table *table, uint32_t index)
{
    return recorder_find_block(table, &table_annex(table)->range_blocks[index]);
}

static TableRange *make_block(Table *table, uint32_t index)
{
    return index < recorder_get_capacity().nodes / NODE_SHARE / ANNEX_BLOCK_RANGES
               ? recorder_make_block(table, &table_annex(table)->range_blocks[index])
               : find_block(table, index);
}

static uint32_t count_slots(Table *table)
{
    uint32_t count = LOAD(table_annex(table)->ranges);

    return count < ANNEX_MAX_RANGES ? count : ANNEX_MAX_RANGES;
}

static TableRange *claim_slot(Table *table)
{
    for (uint32_t index = 0; index < ANNEX_RANGE_BLOCKS; index++) {
        TableRange *block = make_block(table, index);

        for (uint32_t i = 0; block && i < ANNEX_BLOCK_RANGES; i++) {
            uint64_t extent = LOAD(block[i].extent);

            if (extent != 0 || !COMPARE_EXCHANGE(block[i].extent, extent, RANGE_BEING_FILLED))
                continue;
            for (uint32_t count = LOAD(table_annex(table)->ranges),
                          needed = index * ANNEX_BLOCK_RANGES + i + 1;
                 count < needed && !COMPARE_EXCHANGE(table_annex(table)->ranges, count, needed);)
                continue;
            return &block[i];
        }
        if (!block)
            break;
    }
    return NULL;
}

/* Returns the slot, or NULL. */
static TableRange *insert(Table *table, const TableRange *range)
{
    TableRange *slot = claim_slot(table);

    if (slot) {
        slot->site = range->site;
        slot->objects = range->objects;
        slot->serial = range->serial;
        slot->notes = range->notes;
        STORE(slot->extent, range->extent);
    }
    return slot;
}

uint32_t ranges_get_serial(Table *table)
{
    return LOAD(table_annex(table)->range_serial);
}

/* The serial may have wrapped around since an old range was made. */
static bool is_newer(Table *table, const TableRange *slot, uint32_t serial)
{
    return LOAD(slot->serial) - serial < ranges_get_serial(table) - serial;
}

/* Returns false if another thread has changed the slot meanwhile. */
static bool trim(Table *table, TableRange *slot, uint64_t extent, uint64_t start, uint64_t end)
{
    uint64_t kind = extent & RANGE_IS_STACK;
    uint64_t below = range_start(extent) < start ? range_extent(range_start(extent), start, kind) : 0;
    uint64_t above = range_end(extent) > end ? range_extent(end, range_end(extent), kind) : 0;
    TableRange *piece = NULL;

    /* The upper piece comes first, so that no address is ever in neither. */
    if (below != 0 && above != 0) {
        piece = insert(table, &(TableRange){ above, slot->site, slot->objects, slot->serial, slot->notes });
        FETCH_ADD(table_annex(table)->range_splits, 1);
    }
    bool done = COMPARE_EXCHANGE(slot->extent, extent, below != 0 ? below : above);
    if (!done && piece)
        COMPARE_EXCHANGE(piece->extent, above, 0);
    FETCH_ADD(table_annex(table)->range_serial, 1);
    return done;
}

static void remove_in_block(Table *table, TableRange *slot, const TableRange *last, const Range *gone,
                            uint32_t serial)
{
    while (slot < last) {
        uint64_t extent = LOAD(slot->extent);
        /* A stack that another has replaced is gone whole. */
        bool whole = extent & gone->kind;

        if (range_start(extent) >= gone->end || range_end(extent) <= gone->start ||
            extent <= RANGE_BEING_FILLED || is_newer(table, slot, serial) ||
            trim(table, slot, extent, whole ? 0 : gone->start, whole ? UINT64_MAX : gone->end))
            slot++;
    }
}

/* A split may put a piece in a slot that this has passed already. */
static void remove_overlaps(Table *table, const Range *gone, uint32_t serial)
{
    uint32_t splits;

    do {
        splits = LOAD(table_annex(table)->range_splits);
        for (uint32_t first = 0, count = count_slots(table); first < count; first += ANNEX_BLOCK_RANGES) {
            TableRange *block = find_block(table, first / ANNEX_BLOCK_RANGES);
            uint32_t length = count - first < ANNEX_BLOCK_RANGES ? count - first : ANNEX_BLOCK_RANGES;

            if (block)
                remove_in_block(table, block, block + length, gone, serial);
        }
    } while (splits != LOAD(table_annex(table)->range_splits));
}

void ranges_remove(Table *table, uint64_t start, uint64_t end, uint32_t serial)
{
    remove_overlaps(table, &(Range){ .start = start, .end = end }, serial);
}

bool ranges_add(Table *table, Range range)
{
    if (range.start == 0 || range.end <= range.start || range.end > RANGE_MAX_END)
        return false;
    remove_overlaps(table, &range, ranges_get_serial(table));

    uint64_t end = range.end - range.start < RANGE_MAX_BYTES ? range.end : range.start + RANGE_MAX_BYTES;
    return insert(table, &(TableRange){ range_extent(range.start, end, range.kind), range.site, range.objects,
                                        FETCH_ADD(table_annex(table)->range_serial, 1), range.notes });
}

void ranges_append(Table *table, Range range)
{
    TableAnnex *annex = table_annex(table);
    uint32_t index = count_slots(table);
    TableRange *block = index < ANNEX_MAX_RANGES ? make_block(table, index / ANNEX_BLOCK_RANGES) : NULL;

    if (!block)
        return;
    block[index % ANNEX_BLOCK_RANGES] =
        (TableRange){ range_extent(range.start, range.end, range.kind), range.site, range.objects,
                      annex->range_serial++, range.notes };
    annex->ranges = index + 1;
}

bool ranges_read(Table *table, uint32_t index, Range *ret)
{
    const TableRange *block =
        index < count_slots(table) ? find_block(table, index / ANNEX_BLOCK_RANGES) : NULL;

    if (!block)
        return false;

    const TableRange *slot = &block[index % ANNEX_BLOCK_RANGES];
    uint64_t extent = LOAD(slot->extent);
    *ret = extent <= RANGE_BEING_FILLED
               ? (Range){ 0 }
               : (Range){ range_start(extent), range_end(extent), extent & RANGE_IS_STACK,
                          slot->site,          slot->objects,     slot->notes & RANGE_IS_OF_FILE };
    return true;
}

void ranges_note_resident(Table *table, uint32_t index, uint64_t bytes)
{
    TableRange *block = find_block(table, index / ANNEX_BLOCK_RANGES);

    if (block)
        block[index % ANNEX_BLOCK_RANGES].notes = bytes >> RANGE_UNIT_BITS;
}

uint64_t ranges_find_end(Table *table, uint64_t start)
{
    Range range;

    for (uint32_t i = 0; ranges_read(table, i, &range); i++)
        if (range.start == start)
            return range.end;
    return start;
}
