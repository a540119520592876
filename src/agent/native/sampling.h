/* Decides which allocations are samples, and follows those until they are freed. The inline functions are
 * what every allocation pays. Nothing here changes errno. */
#pragma once

#include "agent/native/fast-state.h"
#include "agent/native/next.h"
#include "agent/native/session.h"

/* What follows a runtime's own allocator. Both are called with the thread marked busy. */
typedef struct SamplingCompanion {
    void (*keep_up)(Session *session); /* now and then while sampling */
    bool (*is_eager)(void);            /* whether that should be again soon */
} SamplingCompanion;

void sampling_accompany(const SamplingCompanion *follower);

/* The slow paths of what follows. */
void *sampling_countdown_ended(void *pointer, size_t size);
void *sampling_python_countdown_ended(void *pointer, size_t size);
void sampling_free_slowly(const void *pointer);

/* How many mappings of this size one stands for, in parts of TABLE_OBJECT_SCALE; 0 unless it is a sample. */
uint32_t sampling_weigh_mapping(uint64_t bytes);

/* For a reallocation, which may fail: the sample is detached before it, and restored or ended after. */
bool sampling_detach(const void *pointer, HeapSample *ret_sample);
void sampling_settle(const void *pointer, const HeapSample *sample, bool survived);

/* Takes `size` from the countdown, even if that wraps, and says whether it has run out. */
static ALWAYS_INLINE bool sampling_count_down(size_t size)
{
#ifdef __x86_64__
    /* Compilers make four instructions of this one. */
    bool ended;

    __asm__("subq %2, %0" : "+m"(this_thread.countdown), "=@ccbe"(ended) : "r"(size));
    return ended;
#else
    size_t before = this_thread.countdown;

    this_thread.countdown = before - size;
    return before <= size;
#endif
}

/* An allocator may build one function on another, as operator new on malloc, so that the call comes back
 * through the agent. The inner call then counts, and the outer sees by the mark that it has. Unlike a flag,
 * this needs no undoing when an exception passes through. */
static ALWAYS_INLINE size_t sampling_begin(void)
{
    next_ensure();
    return this_thread.countdown;
}

/* Nothing that the call allocates counts. This is only for calls that cannot throw. */
#define UNCOUNTED(call) \
    ({ \
        size_t countdown = this_thread.countdown; \
        this_thread.countdown = SIZE_MAX; \
        __auto_type returned = (call); \
        this_thread.countdown = countdown; \
        returned; \
    })

/* A stack that passes through musl ends there, so the outer call must be the one that counts. */
#ifdef __GLIBC__
#define COUNTED_HERE(call) (call)
#else
#define COUNTED_HERE(call) UNCOUNTED(call)
#endif

/* Returns `pointer`. */
static ALWAYS_INLINE void *sampling_end(size_t mark, void *pointer, size_t size)
{
    if (likely(mark == this_thread.countdown) && unlikely(sampling_count_down(size)))
        return sampling_countdown_ended(pointer, size);
    return pointer;
}

static ALWAYS_INLINE bool sampling_may_have(const void *pointer)
{
    return unlikely(
        live_filter_may_have(__atomic_load_n(&sampling_filter, __ATOMIC_ACQUIRE), (uintptr_t)pointer));
}

/* Call before the real free, after which another thread may be given the address. */
static ALWAYS_INLINE void sampling_free(const void *pointer)
{
    if (sampling_may_have(pointer))
        sampling_free_slowly(pointer);
}
