/* The C library's allocation functions. Where one calls another by its public name, the call goes through the
 * loader, and so reaches the program's own if it has one. */
#include <errno.h>
#include <string.h>

#include "agent/native/hooks.h"

static NEVER_INLINE void *malloc_slowly(size_t size)
{
    this_thread.countdown += size;

    size_t mark = sampling_begin();
    return sampling_end(mark, next.malloc(size), size);
}

/* No allocator builds malloc() on its other functions, so it can be counted first and end in a jump. */
void *malloc(size_t size)
{
    return unlikely(sampling_count_down(size)) ? malloc_slowly(size) : next.malloc(size);
}

static NEVER_INLINE ENDS_IN_JUMP void free_slowly(void *pointer)
{
    sampling_free_slowly(pointer);
    TAIL_CALL return next.free(pointer);
}

/* By jumps, since unwind_guard_free() goes by the return address. */
ENDS_IN_JUMP void free(void *pointer)
{
    if (sampling_may_have(pointer))
        TAIL_CALL return free_slowly(pointer);
    TAIL_CALL return next.free(pointer);
}

/* If the product wraps, the call fails, and a failure is never a sample. */
void *calloc(size_t count, size_t size)
{
    size_t mark = sampling_begin();

    return sampling_end(mark, COUNTED_HERE(next.calloc(count, size)), count * size);
}

static NEVER_INLINE void *realloc_slowly(void *pointer, size_t size)
{
    HeapSample sample;
    bool detached = sampling_detach(pointer, &sample);
    size_t mark = sampling_begin();
    void *moved = next.realloc(pointer, size);

    /* With a size of 0, NULL means that it was freed. */
    if (detached)
        sampling_settle(pointer, &sample, !moved && size > 0);
    return sampling_end(mark, moved, size);
}

/* It counts as a free and a new allocation, even in place. */
void *realloc(void *pointer, size_t size)
{
    if (sampling_may_have(pointer))
        return realloc_slowly(pointer, size);

    size_t mark = this_thread.countdown;
    return sampling_end(mark, next.realloc(pointer, size), size);
}

static void *out_of_memory(void)
{
    errno = ENOMEM;
    return NULL;
}

void *reallocarray(void *pointer, size_t count, size_t size)
{
    size_t total;

    return __builtin_mul_overflow(count, size, &total) ? out_of_memory() : realloc(pointer, total);
}

int posix_memalign(void **ret, size_t alignment, size_t size)
{
    size_t mark = sampling_begin();
    int error = next.posix_memalign ? COUNTED_HERE(next.posix_memalign(ret, alignment, size)) : ENOMEM;

    sampling_end(mark, error == 0 ? *ret : NULL, size);
    return error;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    size_t mark = sampling_begin();

    return sampling_end(mark, next.aligned_alloc ? next.aligned_alloc(alignment, size) : out_of_memory(),
                        size);
}

void *memalign(size_t alignment, size_t size)
{
    size_t mark = sampling_begin();

    return sampling_end(mark, next.memalign ? next.memalign(alignment, size) : out_of_memory(), size);
}

void *valloc(size_t size)
{
    size_t mark = sampling_begin();

    return sampling_end(mark, next.valloc ? next.valloc(size) : out_of_memory(), size);
}

void *pvalloc(size_t size)
{
    size_t mark = sampling_begin();

    return sampling_end(mark, next.pvalloc ? next.pvalloc(size) : out_of_memory(), size);
}

/* mimalloc has its own strdup() and strndup(), which do not call malloc(). */
static char *copy_text(const char *text, size_t length)
{
    char *copy = malloc(length + 1);

    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

char *strdup(const char *s)
{
    return copy_text(s, strlen(s));
}

char *strndup(const char *string, size_t n)
{
    return copy_text(string, strnlen(string, n));
}

void cfree(void *pointer)
{
    free(pointer);
}

void free_sized(void *pointer, size_t size)
{
    sampling_free(pointer);
    if (next.free_sized)
        next.free_sized(pointer, size);
    else
        free(pointer);
}

void free_aligned_sized(void *pointer, size_t alignment, size_t size)
{
    sampling_free(pointer);
    if (next.free_aligned_sized)
        next.free_aligned_sized(pointer, alignment, size);
    else
        free(pointer);
}
