#include "agent/common/footprint.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* About what either agent maps with no limit, and the part of a limit that it may take. */
    FULL_BYTES = 19 << 20,
    LIMIT_PARTS = 512,

    /* A program's libraries are as many under any limit. */
    MAX_PATH_HALVINGS = 3,

    SPANS = 3,
};

/* Offsets in a table, of whole pages. */
typedef struct Span {
    size_t start;
    size_t end;
} Span;

unsigned footprint_halvings(int resource)
{
    struct rlimit limit;
    unsigned halvings = 0;

    if (getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
        return 0;
    while (halvings < FOOTPRINT_MAX_HALVINGS && (rlim_t)FULL_BYTES >> halvings > limit.rlim_cur / LIMIT_PARTS)
        halvings++;
    return halvings;
}

TableCapacity footprint_capacity(unsigned halvings)
{
    unsigned path_halvings = halvings < MAX_PATH_HALVINGS ? halvings : MAX_PATH_HALVINGS;

    return (TableCapacity){ .path_bytes = TABLE_MAX_PATH_BYTES >> path_halvings,
                            .sites = TABLE_MAX_SITES >> halvings,
                            .nodes = TABLE_MAX_NODES >> halvings };
}

size_t footprint_extent(const TableCapacity *capacity)
{
    return offsetof(Table, nodes) + capacity->nodes * sizeof(TableNode);
}

static size_t page_start(size_t offset)
{
    return offset - offset % (size_t)getpagesize();
}

static size_t page_end(size_t offset)
{
    return page_start(offset + (size_t)getpagesize() - 1);
}

/* A page that two arrays share belongs to the span of the later. */
static Span find_span(size_t index, size_t size, const TableCapacity *capacity)
{
    const size_t starts[SPANS + 1] = { 0, offsetof(Table, garbage), offsetof(Table, nodes),
                                       size > sizeof(Table) ? sizeof(Table) : page_end(size) };
    const size_t ends[SPANS] = { offsetof(Table, paths) + capacity->path_bytes,
                                 offsetof(Table, sites) + capacity->sites * sizeof(TableSite),
                                 footprint_extent(capacity) };
    size_t end = page_end(ends[index]), next_start = page_start(starts[index + 1]);

    return (Span){ page_start(starts[index]), end < next_start ? end : next_start };
}

void footprint_trim(void *mapping, size_t old_bytes, size_t new_bytes)
{
    if (page_end(new_bytes) < page_end(old_bytes))
        munmap((char *)mapping + page_end(new_bytes), page_end(old_bytes) - page_end(new_bytes));
}

void footprint_trim_table(Table *table, size_t size, const TableCapacity *larger,
                          const TableCapacity *smaller)
{
    for (size_t i = 0; i < SPANS; i++)
        footprint_trim(table, find_span(i, size, larger).end, find_span(i, size, smaller).end);
}

/* The gaps between the spans may hold the host's own mappings by now. */
bool footprint_move_table(Table *from, Table *to, const TableCapacity *capacity)
{
    bool moved = true;

    for (size_t i = 0; i < SPANS; i++) {
        Span span = find_span(i, sizeof(Table), capacity);
        char *source = (char *)from + span.start, *destination = (char *)to + span.start;
        size_t bytes = span.end - span.start;

        moved =
            moved && mremap(source, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, destination) != MAP_FAILED;
        if (!moved)
            munmap(source, bytes);
    }
    return moved;
}

bool footprint_advise_table(Table *table, const TableCapacity *capacity, int advice)
{
    bool whole = true;

    for (size_t i = 0; i < SPANS; i++) {
        Span span = find_span(i, sizeof(Table), capacity);

        whole &= madvise((char *)table + span.start, span.end - span.start, advice) == 0;
    }
    return whole;
}

void footprint_unmap_table(Table *table, const TableCapacity *capacity)
{
    for (size_t i = 0; i < SPANS; i++) {
        Span span = find_span(i, sizeof(Table), capacity);

        munmap((char *)table + span.start, span.end - span.start);
    }
}

void footprint_blank_table(Table *table, const TableCapacity *capacity)
{
    for (size_t i = 0; i < SPANS; i++) {
        Span span = find_span(i, sizeof(Table), capacity);

        (void)mmap((char *)table + span.start, span.end - span.start, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    footprint_advise_table(table, capacity, MADV_DONTFORK);
}
