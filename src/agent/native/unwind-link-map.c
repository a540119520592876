#include "unwind-link-map.h"

#include <string.h>

#include "agent/common/attributes.h"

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

static Bounds loader;
static UnwindFree *next_free;
static bool is_guarded;
static unsigned searches; /* under way */
static void *postponed;   /* blocks, linked by their first words */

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

static bool is_loader(const struct link_map *entry)
{
    return entry->l_addr == _r_debug.r_ldbase;
}

static void postpone(void *block)
{
    void *first = LOAD(postponed);

    do
        *(void **)block = first;
    while (!COMPARE_EXCHANGE(postponed, first, block));
}

/* The loader has unlinked an entry before it frees it, so a search that begins later cannot reach it. */
static NEVER_INLINE void free_once_unread(void *block)
{
    postpone(block);
    block = EXCHANGE(postponed, NULL);

    bool is_unread = LOAD(searches) == 0;
    while (block) {
        void *rest = *(void **)block;

        (is_unread ? next_free : postpone)(block);
        block = rest;
    }
}

static void guarded_free(void *block)
{
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);

    (caller >= loader.start && caller < loader.end && block ? free_once_unread : next_free)(block);
}

void unwind_guard_free(UnwindFree **slot)
{
    const struct link_map *entry = headers_offset != 0 && bounds_offset != 0 ? _r_debug.r_map : NULL;

    while (entry && !is_loader(entry))
        entry = entry->l_next;
    if (!entry)
        return;
    loader = bounds_at(entry, bounds_offset);
    next_free = *slot;
    STORE(*slot, guarded_free);
    STORE(is_guarded, true);
}

void unwind_in_child(void)
{
    searches = 0;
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
 * its entry unlinked, at any moment. So an entry counts only if it is still linked once it has been read.
 * Without the guard it might be unmapped too, so the search then ends at the loader, as all before that stay.
 */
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
        if (is_loader(entry) && !LOAD(is_guarded))
            break;
        previous = entry;
        entry = next;
    }
    return ABSENT;
}

bool unwind_link_map_search(uintptr_t address, UnwindObject *ret_object)
{
    FETCH_ADD(searches, 1);

    Outcome outcome = search(address, ret_object);
    /* Only once more: in a forked child, the list may stay as an unloading thread left it. */
    if (outcome == LIST_CHANGED)
        outcome = search(address, ret_object);
    FETCH_SUB(searches, 1);
    return outcome == FOUND;
}

#else

bool unwind_link_map_init(const UnwindObject *known)
{
    (void)known;
    return false;
}

void unwind_guard_free(UnwindFree **slot)
{
    (void)slot;
}

void unwind_in_child(void)
{
}

bool unwind_link_map_search(uintptr_t address, UnwindObject *ret_object)
{
    (void)address, (void)ret_object;
    return false;
}

#endif
