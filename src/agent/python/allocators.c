#include "agent/python/allocators.h"

#include <string.h>

#include "agent/native/sampling.h"
#include "agent/python/frames.h"
#include "agent/python/interpreter.h"
#include "agent/python/shutdown.h"

enum {
    DOMAIN_RAW,
    DOMAIN_MEMORY,
    DOMAIN_OBJECT,

    PYMALLOC_MAX_BYTES = 512,

    /* A program may link Python and never start it. */
    MAX_EAGER_LOOKS = 8192,
};

/* The hooks share the context of what they stand before. So each pointer is right by itself, and threads that
 * allocate meanwhile need not be stopped. */
static PythonAllocator next_memory, next_object;
static PythonArenas next_arenas;

/* Over plain pymalloc this is its largest size, which does not reach malloc(). A sample of such a size is
 * moved to malloc(), so free() sees its end, and the frees of all other objects need no hook. Otherwise it is
 * 0. */
static size_t small_bytes;

static bool is_changing, is_hooked, hooks_free;
static unsigned looks;

/* pymalloc passes a larger block on, and never takes one back. */
static NEVER_INLINE void *take_sample(void *pointer, size_t size, const PythonAllocator *allocator)
{
    if (pointer && !hooks_free && size <= small_bytes) {
        void *moved = UNCOUNTED(allocator->realloc(allocator->context, pointer, small_bytes + 1));

        if (!moved) {
            this_thread.countdown += size;
            return pointer;
        }
        pointer = UNCOUNTED(allocator->realloc(allocator->context, moved, size)) ?: moved;
    }
    return sampling_python_countdown_ended(pointer, size);
}

static ALWAYS_INLINE void *count(void *pointer, size_t size, const PythonAllocator *allocator)
{
    return unlikely(sampling_count_down(size)) ? take_sample(pointer, size, allocator) : pointer;
}

static NEVER_INLINE void *malloc_large(void *context, size_t size, const PythonAllocator *allocator)
{
    return count(UNCOUNTED(allocator->malloc(context, size)), size, allocator);
}

static NEVER_INLINE void *malloc_slowly(void *context, size_t size, const PythonAllocator *allocator)
{
    this_thread.countdown += size;
    return malloc_large(context, size, allocator);
}

static ALWAYS_INLINE void *pass_malloc(void *context, size_t size, const PythonAllocator *allocator)
{
    if (unlikely(size > small_bytes))
        return malloc_large(context, size, allocator);
    return unlikely(sampling_count_down(size)) ? malloc_slowly(context, size, allocator)
                                               : allocator->malloc(context, size);
}

static NEVER_INLINE void *realloc_slowly(void *context, void *pointer, size_t size,
                                         const PythonAllocator *allocator)
{
    HeapSample sample;
    bool detached = sampling_detach(pointer, &sample);
    void *moved = UNCOUNTED(allocator->realloc(context, pointer, size));

    if (detached)
        sampling_settle(pointer, &sample, !moved);
    return count(moved, size, allocator);
}

static NEVER_INLINE void free_slowly(void *context, void *pointer, const PythonAllocator *allocator)
{
    sampling_free_slowly(pointer);
    allocator->free(context, pointer);
}

#define DEFINE_HOOKS(domain) \
    static void *domain##_malloc(void *context, size_t size) \
    { \
        return pass_malloc(context, size, &next_##domain); \
    } \
    static void *domain##_calloc(void *context, size_t number, size_t size) \
    { \
        return count(UNCOUNTED(next_##domain.calloc(context, number, size)), number * size, &next_##domain); \
    } \
    static void *domain##_realloc(void *context, void *pointer, size_t size) \
    { \
        return sampling_may_have(pointer) \
                   ? realloc_slowly(context, pointer, size, &next_##domain) \
                   : count(UNCOUNTED(next_##domain.realloc(context, pointer, size)), size, &next_##domain); \
    } \
    static void domain##_free(void *context, void *pointer) \
    { \
        if (sampling_may_have(pointer)) \
            free_slowly(context, pointer, &next_##domain); \
        else \
            next_##domain.free(context, pointer); \
    }

DEFINE_HOOKS(memory)
DEFINE_HOOKS(object)

/* The objects in an arena are counted, so the arena is no mapping of the program's. */
static void *map_arena(void *context, size_t size)
{
    bool was_busy = this_thread.busy;

    this_thread.busy = true;
    void *arena = next_arenas.map(context, size);
    this_thread.busy = was_busy;
    return arena;
}

static void unmap_arena(void *context, void *arena, size_t size)
{
    python_await_readers();
    next_arenas.unmap(context, arena, size);
}

/* A program may have an allocator of its own linked in, which the agent does not see. */
static bool is_plain(const char *wanted)
{
    const char *name = interpreter.name_allocator ? interpreter.name_allocator() : NULL;
    PythonAllocator raw;

    if (!name || strcmp(name, wanted) != 0)
        return false;
    interpreter.get_allocator(DOMAIN_RAW, &raw);
    return UNCOUNTED((raw.free(raw.context, raw.malloc(raw.context, 1)), this_thread.countdown != SIZE_MAX));
}

static void step_in(void)
{
    /* Then each object is counted as it passes malloc(), and hooks would only cost time. */
    if (!is_hooked && is_plain("malloc"))
        return;
    hooks_free = hooks_free || !is_plain("pymalloc");
    small_bytes = hooks_free ? 0 : PYMALLOC_MAX_BYTES;
    interpreter.get_allocator(DOMAIN_MEMORY, &next_memory);
    interpreter.get_allocator(DOMAIN_OBJECT, &next_object);
    interpreter.set_allocator(
        DOMAIN_MEMORY, &(PythonAllocator){ next_memory.context, memory_malloc, memory_calloc, memory_realloc,
                                           hooks_free ? memory_free : next_memory.free });
    interpreter.set_allocator(
        DOMAIN_OBJECT, &(PythonAllocator){ next_object.context, object_malloc, object_calloc, object_realloc,
                                           hooks_free ? object_free : next_object.free });
    is_hooked = true;
}

/* When tracemalloc stops, it puts back what it found, and so drops whoever came after it. A wrapper has a
 * context, and the interpreter's own allocators have none. */
static bool was_dropped(void)
{
    PythonAllocator present;

    if (!next_object.context)
        return false;
    interpreter.get_allocator(DOMAIN_OBJECT, &present);
    return !present.context && code_range_has(interpreter.module, (uintptr_t)present.malloc);
}

static bool is_awaited(void)
{
    return LOAD(looks) < MAX_EAGER_LOOKS;
}

void python_discover(void)
{
    static const SamplingCompanion companion = { python_keep_up, is_awaited };

    if (!interpreter_find())
        return;
    if (interpreter.verdict == PYTHON_FOLLOWED) {
        interpreter.get_arenas(&next_arenas);
        interpreter.set_arenas(&(PythonArenas){ next_arenas.context, map_arena, unmap_arena });
    }
    if (session_is_under_run())
        python_shutdown_prepare();
    sampling_accompany(&companion);
    sampling_rearm();
}

void python_keep_up(Session *session)
{
    AnnexPython verdict = LOAD(interpreter.verdict);
    uint32_t *told = &table_annex(session->table)->python;

    if (verdict == PYTHON_ABSENT)
        return;
    if (!interpreter.is_initialized()) {
        if (is_awaited())
            FETCH_ADD(looks, 1);
        return;
    }
    python_shutdown_watch();
    if (LOAD(*told) != verdict) {
        STORE(*told, verdict);
        STORE(looks, MAX_EAGER_LOOKS);
    }
    if (verdict == PYTHON_FOLLOWED && (!is_hooked || next_object.context) && !EXCHANGE(is_changing, true)) {
        if (!is_hooked || was_dropped())
            step_in();
        STORE(is_changing, false);
    }
}

void python_withdraw(void)
{
    PythonAllocator memory, object;

    if (!is_hooked || EXCHANGE(is_changing, true))
        return;
    interpreter.get_allocator(DOMAIN_MEMORY, &memory);
    interpreter.get_allocator(DOMAIN_OBJECT, &object);
    if (memory.malloc == memory_malloc && object.malloc == object_malloc) {
        interpreter.set_allocator(DOMAIN_MEMORY, &next_memory);
        interpreter.set_allocator(DOMAIN_OBJECT, &next_object);
        is_hooked = false;
    }
    STORE(is_changing, false);
}
