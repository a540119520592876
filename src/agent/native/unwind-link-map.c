#include "unwind-link-map.h"

#include <string.h>

#ifdef __GLIBC__

enum {
    /* An entry is larger than this, and keeps its Headers and Bounds within it. */
    ENTRY_SEARCH_BYTES = 1024,

    /* A list that changes under a search could lead it in a circle. */
    MAX_ENTRIES = 1 << 16,
};

/* Two runs of neighbouring members in the private part of an entry. */
typedef struct Headers {
    const ElfW(Phdr) * first;
    uintptr_t entry_point;
    ElfW(Half) count;
} Headers;

typedef struct Bounds {
    uintptr_t start;
    uintptr_t end;
} Bounds;

typedef enum Outcome {
    FOUND,
    ABSENT,
    LIST_CHANGED,
} Outcome;

static size_t headers_offset, bounds_offset;

static Headers headers_at(const struct link_map *entry, size_t offset)
{
    Headers headers;

    memcpy(&headers, (const char *)entry + offset, sizeof headers);
    return headers;
}

static Bounds bounds_at(const struct link_map *entry, size_t offset)
{
    Bounds bounds;

    memcpy(&bounds, (const char *)entry + offset, sizeof bounds);
    return bounds;
}

/* The layout is private, but members whose values are known can be recognised. */
bool unwind_link_map_init(const UnwindObject *known)
{
    const struct link_map *entry = _r_debug.r_map;

    while (entry && entry->l_name != known->path)
        entry = entry->l_next;
    for (size_t offset = ENTRY_SEARCH_BYTES; entry && offset >= sizeof *entry; offset -= sizeof(void *)) {
        Headers headers = headers_at(entry, offset);
        Bounds bounds = bounds_at(entry, offset);

        if (headers.first == known->headers && headers.count == known->header_count)
            headers_offset = offset;
        if (bounds.start == known->start && bounds.end == known->end)
            bounds_offset = offset;
    }
    return headers_offset != 0 && bounds_offset != 0;
}

/* Bounds are not enough: the loader has a hole between its segments, in which other objects may lie. */
static bool describe(const struct link_map *entry, uintptr_t address, UnwindObject *ret_object)
{
    Headers headers = headers_at(entry, headers_offset);
    UnwindObject object = {
        .bias = entry->l_addr, .path = entry->l_name, .headers = headers.first, .header_count = headers.count
    };

    for (size_t i = 0; i < object.header_count; i++) {
        const ElfW(Phdr) *header = &object.headers[i];
        uintptr_t start = object.bias + header->p_vaddr;

        if (header->p_type == PT_GNU_EH_FRAME)
            object.eh_frame_header = (const uint8_t *)start; /* NOLINT(performance-no-int-to-ptr) */
        if (header->p_type == PT_LOAD && address - start < header->p_memsz) {
            object.start = start;
            object.end = start + header->p_memsz;
        }
    }
    if (object.end != 0)
        *ret_object = object;
    return object.end != 0;
}

/* The object that is sought has a frame on this thread's stack, so it stays. Any other may be unloaded, and
 * its entry freed, at any moment. So an entry counts only if it is still linked once it has been read. */
static Outcome search(uintptr_t address, UnwindObject *ret_object)
{
    const struct link_map *entry = _r_debug.r_map, *previous = NULL;

    for (size_t i = 0; entry && i < MAX_ENTRIES; i++) {
        Bounds bounds = bounds_at(entry, bounds_offset);
        const struct link_map *next = __atomic_load_n(&entry->l_next, __ATOMIC_RELAXED);

        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (__atomic_load_n(&entry->l_prev, __ATOMIC_RELAXED) != previous ||
            (previous && __atomic_load_n(&previous->l_next, __ATOMIC_RELAXED) != entry))
            return LIST_CHANGED;
        if (address >= bounds.start && address < bounds.end && describe(entry, address, ret_object))
            return FOUND;
        previous = entry;
        entry = next;
    }
    return ABSENT;
}

bool unwind_link_map_search(uintptr_t address, UnwindObject *ret_object)
{
    Outcome outcome = search(address, ret_object);

    /* Only once more: in a forked child, the list may stay as an unloading thread left it. */
    return (outcome == LIST_CHANGED ? search(address, ret_object) : outcome) == FOUND;
}

#else

bool unwind_link_map_init(const UnwindObject *known)
{
    (void)known;
    return false;
}

bool unwind_link_map_search(uintptr_t address, UnwindObject *ret_object)
{
    (void)address, (void)ret_object;
    return false;
}

#endif
