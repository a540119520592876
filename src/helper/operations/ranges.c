#include "helper/operations/ranges.h"

#include <fcntl.h>

#include "base/file.h"
#include "procfs/maps.h"
#include "procfs/memfd.h"
#include "procfs/mountinfo.h"
#include "procfs/pagemap.h"
#include "wire/annex.h"

enum {
    MAX_DEVICES = 64,
    /* For all the ranges of one call, which in a real table never overlap. */
    MAX_PIECES = 1 << 17,
};

typedef struct Layout {
    int directory_fd;
    int pagemap_fd;
    Mappings mappings;
    dev_t devices[MAX_DEVICES]; /* whose files are in memory */
    size_t device_count;        /* 0 until they are needed */
    double cost;
    size_t pieces;
} Layout;

static void layout_done(Layout *layout)
{
    closep(&layout->directory_fd);
    closep(&layout->pagemap_fd);
    mappings_done(&layout->mappings);
}

static void list_devices(Layout *layout)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    Mount mount;

    memfd_device(&layout->devices[layout->device_count++]);
    if (file_read_all_at(layout->directory_fd, "mountinfo", MOUNTINFO_MAX_BYTES, &text) < 0 || !text.data)
        return;
    for (char *cursor = text.data; layout->device_count < MAX_DEVICES && mountinfo_next(&cursor, &mount);)
        if (mount_is_in_memory(&mount))
            layout->devices[layout->device_count++] = mount.device;
}

/* The pages of any other file are cache, which the kernel can take back. */
static bool is_shared_memory(Layout *layout, const Mapping *mapping)
{
    if (layout->device_count == 0)
        list_devices(layout);
    for (size_t i = 0; i < layout->device_count; i++)
        if (layout->devices[i] == mapping->device)
            return true;
    return false;
}

/* The first that ends above the address. */
static size_t find_mapping(const Mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (mappings->items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The C library unmaps stacks where the agent cannot see. A live one lies on its guard, at the bottom of a
 * mapping; above it may be other memory that the kernel has merged with it. */
static bool holds_stack(const Mapping *mapping, const RangeList *list, uint64_t start)
{
    for (size_t i = 0; start > mapping->start && i < RANGES_PER_CALL; i++) {
        uint64_t other = list->extents[i];

        if (other & RANGE_IS_STACK && range_start(other) < start && range_end(other) > mapping->start)
            return false;
    }
    return mapping->use == MAPPING_STACK;
}

/* Adds up the cost if there is no `ret_bytes`. */
static int weigh(Layout *layout, const RangeList *list, uint64_t extent, float *ret_bytes)
{
    uint64_t start = range_start(extent), end = range_end(extent);
    const Mappings *mappings = &layout->mappings;
    PageCount count;

    for (size_t i = find_mapping(mappings, start);
         i < mappings->count && mappings->items[i].start < end && layout->pieces++ < MAX_PIECES; i++) {
        const Mapping *mapping = &mappings->items[i];
        uint64_t from = MAX(start, mapping->start), to = MIN(end, mapping->end);

        if (mapping->use == MAPPING_RESERVED ||
            (extent & RANGE_IS_STACK && !holds_stack(mapping, list, start)) ||
            (mapping->use == MAPPING_SHARED && !is_shared_memory(layout, mapping)))
            continue;
        if (!ret_bytes) {
            layout->cost += pagemap_cost(from, to);
            continue;
        }

        int r = pagemap_count(layout->pagemap_fd, from, to, layout->cost, &count);
        if (r < 0)
            return r;
        *ret_bytes +=
            (float)(count.private_bytes + (mapping->use == MAPPING_SHARED ? count.shared_bytes : 0));
    }
    return 0;
}

static int run(HelperCall *call)
{
    CLEANUP(layout_done) Layout layout = { proc_open(call->procfs_fd, &call->process), .pagemap_fd = -1 };
    const RangeList *list = call->arguments;
    float *bytes = call->result;
    int r = layout.directory_fd < 0 ? layout.directory_fd
                                    : proc_maps_memfd(call->procfs_fd, &call->process, TABLE_MEMFD_NAME);

    if (r <= 0)
        return r < 0 ? r : -EPERM;
    if ((r = proc_mappings_read(layout.directory_fd, &layout.mappings)) < 0)
        return r;
    if ((layout.pagemap_fd = openat(layout.directory_fd, "pagemap", O_RDONLY | O_CLOEXEC)) < 0)
        return -errno;

    for (size_t i = 0; i < RANGES_PER_CALL; i++)
        weigh(&layout, list, list->extents[i], NULL);
    layout.pieces = 0;
    for (size_t i = 0; r == 0 && i < RANGES_PER_CALL; i++)
        r = weigh(&layout, list, list->extents[i], &bytes[i]);
    return r;
}

const HelperOperation ranges_operation = { "ranges", sizeof(RangeList), RANGES_PER_CALL * sizeof(float),
                                           run };
