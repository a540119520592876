/* Every allocation function takes up to three words and returns at most one, so all can be called alike. */
#include "agent/native/patch/stand-ins.h"

#include <string.h>

#include "agent/native/operators.h"
#include "agent/native/sampling.h"

typedef void *Function(uintptr_t a, uintptr_t b, uintptr_t c);

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* The host may have kept a pointer to the real free(), and that goes past any stand-in. So a sample also ends
 * when its address is given out again. With a countdown of 0, it might be a nested call's own. */
static ALWAYS_INLINE void *count(size_t mark, void *block, size_t size)
{
    if (sampling_may_have(block) && mark == this_thread.countdown && mark != 0 && size != 0)
        sampling_free_slowly(block);
    return sampling_end(mark, block, size);
}

#define DEFINE_ALLOCATION(name, size, CALL) \
    static ALWAYS_INLINE void *name(Function *function, uintptr_t a, uintptr_t b, uintptr_t c) \
    { \
        size_t mark = this_thread.countdown; \
        void *block = CALL(function(a, b, c)); \
\
        return count(mark, block, size); \
    }

DEFINE_ALLOCATION(size_first, a, )
DEFINE_ALLOCATION(size_second, b, COUNTED_HERE)
DEFINE_ALLOCATION(product, (a * b), COUNTED_HERE)
DEFINE_ALLOCATION(text, block ? strlen(block) + 1 : 0, COUNTED_HERE)

static ALWAYS_INLINE void *by_pointer(Function *function, uintptr_t ret, uintptr_t alignment, uintptr_t size)
{
    size_t mark = this_thread.countdown;
    void *error = COUNTED_HERE(function(ret, alignment, size));

    count(mark, (int)(intptr_t)error == 0 ? *(void **)ret : NULL, size);
    return error;
}

static NEVER_INLINE void *resize_to(size_t size, Function *function, uintptr_t a, uintptr_t b, uintptr_t c)
{
    HeapSample sample;
    bool detached = sampling_may_have((void *)a) && sampling_detach((void *)a, &sample);
    size_t mark = this_thread.countdown;
    void *moved = function(a, b, c);

    if (detached)
        sampling_settle((void *)a, &sample, !moved && size > 0);
    return count(mark, moved, size);
}

static ALWAYS_INLINE void *resize(Function *function, uintptr_t block, uintptr_t size, uintptr_t flags)
{
    return resize_to(size, function, block, size, flags);
}

static ALWAYS_INLINE void *resize_array(Function *function, uintptr_t block, uintptr_t length, uintptr_t size)
{
    size_t total;

    return resize_to(__builtin_mul_overflow(length, size, &total) ? SIZE_MAX : total, function, block, length,
                     size);
}

static ALWAYS_INLINE void *release(Function *function, uintptr_t block, uintptr_t b, uintptr_t c)
{
    sampling_free((void *)block);
    return function(block, b, c);
}

#define OF_NEW(name, symbol, ...) X(name, symbol, size_first)
#define OF_DELETE(name, symbol, ...) X(name, symbol, release)
#define OF_C(name, way) X(name, #name, way)

/* As in hooks.h, but for xallocx(), after which a block is still the same sample. */
#define FOR_EACH_FUNCTION \
    OF_C(malloc, size_first) \
    OF_C(calloc, product) \
    OF_C(realloc, resize) \
    OF_C(reallocarray, resize_array) \
    OF_C(posix_memalign, by_pointer) \
    OF_C(aligned_alloc, size_second) \
    OF_C(memalign, size_second) \
    OF_C(valloc, size_first) \
    OF_C(pvalloc, size_first) \
    OF_C(strdup, text) \
    OF_C(strndup, text) \
    OF_C(free, release) \
    OF_C(cfree, release) \
    OF_C(free_sized, release) \
    OF_C(free_aligned_sized, release) \
    OF_C(mallocx, size_first) \
    OF_C(rallocx, resize) \
    OF_C(dallocx, release) \
    OF_C(sdallocx, release) \
    FOR_EACH_NEW(OF_NEW) \
    FOR_EACH_DELETE(OF_DELETE)

#define X(name, symbol, way) INDEX_##name,
enum {
    FOR_EACH_FUNCTION FUNCTIONS
};
#undef X

static_assert((int)FUNCTIONS <= (int)MAX_STAND_INS, "there is room for all");

static Function *functions[ALLOCATOR_PLACES][FUNCTIONS];

#define X(name, symbol, way) \
    static void *first_##name(uintptr_t a, uintptr_t b, uintptr_t c) \
    { \
        return way(functions[ALLOCATOR_FIRST][INDEX_##name], a, b, c); \
    } \
    static void *libc_##name(uintptr_t a, uintptr_t b, uintptr_t c) \
    { \
        return way(functions[ALLOCATOR_LIBC][INDEX_##name], a, b, c); \
    }
FOR_EACH_FUNCTION
#undef X

/* As code and not as a table, which the loader would have to relocate in every process. */
#define X(name, symbol, way) \
    functions[place][INDEX_##name] = (Function *)loaded_find_function(allocator, symbol); \
    ret[found] = (Swap){ (uintptr_t)functions[place][INDEX_##name], \
                         (uintptr_t)(place == ALLOCATOR_FIRST ? first_##name : libc_##name) }; \
    found += ret[found].function != 0;

size_t stand_ins_prepare(AllocatorPlace place, const Loaded *allocator, Swap ret[static MAX_STAND_INS])
{
    size_t found = 0;

    FOR_EACH_FUNCTION
    return found;
}

/* NOLINTEND(performance-no-int-to-ptr) */
