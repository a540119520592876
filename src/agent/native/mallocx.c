/* jemalloc's own interface. Over an allocator that lacks these functions the agent withdraws them, but a weak
 * reference that the loader bound at start-up still leads here, so each must work all the same. */
#include <string.h>

#include "agent/native/hooks.h"

enum {
    FLAG_LOG_OF_ALIGNMENT = 0x3f,
    FLAG_ZERO = 0x40,
};

static void *imitate_mallocx(size_t size, int flags)
{
    unsigned shift = flags & FLAG_LOG_OF_ALIGNMENT;
    void *pointer = NULL;

    if (shift >= 8 * sizeof(size_t))
        return NULL;
    if ((size_t)1 << shift <= sizeof(void *))
        pointer = malloc(size);
    else if (posix_memalign(&pointer, (size_t)1 << shift, size) != 0)
        return NULL;

    if (pointer && (flags & FLAG_ZERO))
        memset(pointer, 0, malloc_usable_size(pointer));
    return pointer;
}

static void *imitate_rallocx(void *pointer, size_t size, int flags)
{
    if ((flags & (FLAG_LOG_OF_ALIGNMENT | FLAG_ZERO)) == 0)
        return realloc(pointer, size);

    void *moved = imitate_mallocx(size, flags);
    if (moved) {
        size_t old_size = malloc_usable_size(pointer);

        memcpy(moved, pointer, old_size < size ? old_size : size);
        free(pointer);
    }
    return moved;
}

void *mallocx(size_t size, int flags)
{
    size_t mark = sampling_begin();

    return next.mallocx ? sampling_end(mark, next.mallocx(size, flags), size) : imitate_mallocx(size, flags);
}

void *rallocx(void *pointer, size_t size, int flags)
{
    size_t mark = sampling_begin();
    if (!next.rallocx)
        return imitate_rallocx(pointer, size, flags);

    HeapSample sample;
    bool detached = sampling_may_have(pointer) && sampling_detach(pointer, &sample);
    void *moved = next.rallocx(pointer, size, flags);

    if (detached)
        sampling_settle(pointer, &sample, !moved);
    return sampling_end(mark, moved, size);
}

size_t sallocx(const void *pointer, int flags)
{
    next_ensure();
    return next.sallocx ? next.sallocx(pointer, flags) : malloc_usable_size((void *)pointer);
}

/* It resizes in place or not at all, so the address stays this thread's throughout. */
size_t xallocx(void *pointer, size_t size, size_t extra, int flags)
{
    size_t mark = sampling_begin(), before = sallocx(pointer, flags);
    size_t after = next.xallocx ? next.xallocx(pointer, size, extra, flags) : before;

    if (after != before) {
        sampling_free(pointer);
        sampling_end(mark, pointer, after);
    }
    return after;
}

void dallocx(void *pointer, int flags)
{
    sampling_free(pointer);
    if (next.dallocx)
        next.dallocx(pointer, flags);
    else
        free(pointer);
}

void sdallocx(void *pointer, size_t size, int flags)
{
    sampling_free(pointer);
    if (next.sdallocx)
        next.sdallocx(pointer, size, flags);
    else
        free(pointer);
}
