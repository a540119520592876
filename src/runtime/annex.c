#include "runtime/annex.h"

#include <errno.h>
#include <math.h>

#include "base/file.h"
#include "base/macros.h"

/* No host has this much, and a sum of such figures still fits. */
#define MAX_SITE_BYTES 0x1p46

TableAnnex annex_read(int fd)
{
    TableAnnex annex;

    if (file_read_exactly(fd, &annex, sizeof annex, ANNEX_OFFSET) < 0 || annex.magic != ANNEX_MAGIC ||
        annex.version != ANNEX_VERSION)
        return (TableAnnex){ 0 };
    annex.ranges = MIN(annex.ranges, ANNEX_MAX_RANGES);
    return annex;
}

static void *read_blocks(int fd, const uint32_t *blocks, uint32_t count)
{
    CLEANUP(freep) TableNode *items = calloc(count + 1, sizeof *items);

    for (uint32_t first = 0; items && first < count; first += ANNEX_BLOCK_RANGES) {
        size_t node = blocks[first / ANNEX_BLOCK_RANGES];

        if (node != 0 && node <= TABLE_MAX_NODES - ANNEX_BLOCK_RANGES &&
            file_read_exactly(fd, items + first, MIN(count - first, ANNEX_BLOCK_RANGES) * sizeof *items,
                              offsetof(Table, nodes) + node * sizeof *items) < 0)
            return NULL;
    }
    return TAKE_POINTER(items);
}

TableRange *annex_read_ranges(int fd, const TableAnnex *annex)
{
    return read_blocks(fd, annex->range_blocks, annex->ranges);
}

TablePeak *annex_read_peaks(int fd, const TableAnnex *annex, uint32_t sites)
{
    return read_blocks(fd, annex->peak_blocks, MIN(sites, TABLE_MAX_SITES));
}

/* Counts only rise, so a fall is a death. */
static void move_to(uint64_t *born, uint64_t *dead, double wanted)
{
    uint64_t live = *born - MIN(*born, *dead), target = (uint64_t)fmin(wanted, MAX_SITE_BYTES);

    *dead = *born - live;
    if (target > live)
        *born += target - live;
    else
        *dead += live - target;
}

static int write_counts(int fd, const TableCounts *counts, size_t offset)
{
    return pwrite(fd, counts, sizeof *counts, (off_t)offset) < 0 ? -errno : 0;
}

int annex_write_weights(int fd, const TableRange *ranges, const float *bytes, uint32_t count)
{
    uint32_t site_count;
    int r = file_read_exactly(fd, &site_count, sizeof site_count, offsetof(Table, header.sites));

    if (r < 0)
        return r;
    site_count = MIN(site_count, TABLE_MAX_SITES);
    CLEANUP(freep) TableSite *sites = file_read_array(fd, offsetof(Table, sites), site_count, sizeof *sites);
    CLEANUP(freep) double(*sums)[2] = calloc(site_count + 1, sizeof *sums);
    TableCounts total = { 0 };
    if (!sites || !sums)
        return -ENOMEM;

    for (uint32_t i = 0; i < count; i++)
        if (ranges[i].site < site_count && bytes[i] > 0) {
            sums[ranges[i].site][0] += (double)bytes[i] * ranges[i].objects / TABLE_OBJECT_SCALE;
            sums[ranges[i].site][1] += ranges[i].objects;
        }
    for (uint32_t i = 1; r == 0 && i < site_count; i++) {
        TableCounts counts = sites[i].counts;

        if (!(sites[i].notes & TABLE_MARK_MAPPED))
            continue;
        move_to(&counts.born_bytes, &counts.dead_bytes, sums[i][0]);
        move_to(&counts.born_objects, &counts.dead_objects, sums[i][1]);
        if (memcmp(&counts, &sites[i].counts, sizeof counts) != 0)
            r = write_counts(fd, &counts, offsetof(Table, sites[0].counts) + i * sizeof(TableSite));
        total =
            (TableCounts){ total.born_bytes + counts.born_bytes, total.born_objects + counts.born_objects,
                           total.dead_bytes + counts.dead_bytes, total.dead_objects + counts.dead_objects };
    }
    return r < 0 ? r : write_counts(fd, &total, ANNEX_OFFSET + offsetof(TableAnnex, mapped));
}

int annex_write_last_weights(int fd)
{
    TableAnnex annex = annex_read(fd);

    if (!(annex.flags & ANNEX_HAS_ENDED) || annex.ranges == 0)
        return 0;

    CLEANUP(freep) TableRange *ranges = annex_read_ranges(fd, &annex);
    CLEANUP(freep) float *bytes = calloc(annex.ranges, sizeof *bytes);
    if (!ranges || !bytes)
        return -ENOMEM;
    for (uint32_t i = 0; i < annex.ranges; i++)
        bytes[i] = (float)MIN((uint64_t)(ranges[i].notes % RANGE_IS_OF_FILE) << RANGE_UNIT_BITS,
                              range_end(ranges[i].extent) - range_start(ranges[i].extent));
    return annex_write_weights(fd, ranges, bytes, annex.ranges);
}
