/* The allocator that the host would use without the agent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/common/attributes.h"
#include "agent/native/exports.h"

typedef struct NextAllocator {
    bool resolved;

    /* These four work at any time: until they are found, a small arena serves whatever dlsym() allocates. */
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *pointer, size_t size);
    void (*free)(void *pointer);

    /* The rest are NULL if the allocator lacks them. */
    int (*posix_memalign)(void **ret, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    void (*free_sized)(void *pointer, size_t size);
    void (*free_aligned_sized)(void *pointer, size_t alignment, size_t size);

    void *(*mallocx)(size_t size, int flags);
    void *(*rallocx)(void *pointer, size_t size, int flags);
    size_t (*xallocx)(void *pointer, size_t size, size_t extra, int flags);
    size_t (*sallocx)(const void *pointer, int flags);
    void (*dallocx)(void *pointer, int flags);
    void (*sdallocx)(void *pointer, size_t size, int flags);
} NextAllocator;

extern HIDDEN NextAllocator next;

/* Other libraries allocate before the agent's constructor runs, so any hook may be the one to call this. From
 * within itself it returns at once. */
void next_resolve(void);

/* next_resolve() calls these. The files that define them replace further functions, and so depend on this
 * one. */
void operators_resolve(Exports *exports);
void system_resolve(void);

/* The next definition of a function that every C library has. It does not allocate. */
void *next_find(const char *symbol);

static ALWAYS_INLINE void next_ensure(void)
{
    if (unlikely(!next.resolved))
        next_resolve();
}

/* Whether the host's calls to a function reach the agent first. The program's own definition would win. */
bool next_is_hooked(const char *symbol);

/* Whether the loader searches the agent before the C library, as it does a preloaded or linked one. */
bool next_is_before_libc(void);

/* Whether an address is in libmemmon.so. */
bool is_agent_code(const void *address);
