#include "agent/native/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdalign.h>
#include <string.h>

#include "agent/native/fast-state.h"
#include "agent/native/sanitizer.h"

enum {
    /* Some versions of dlsym() allocate a few dozen bytes; one that another library wraps may want more. */
    ARENA_BYTES = 64 << 10,

    /* Each block comes after its size. */
    ARENA_HEADER_BYTES = alignof(max_align_t),
};

/* The linker defines these. */
extern HIDDEN const char own_start[] __asm__("__ehdr_start");
extern HIDDEN const char own_code_end[] __asm__("_etext");

static alignas(max_align_t) char arena[ARENA_BYTES];
static size_t arena_used;

/* Where a block that is not the arena's goes. */
static void *(*real_realloc)(void *pointer, size_t size);
static void (*real_free)(void *pointer);

bool is_agent_code(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)own_start && (uintptr_t)address < (uintptr_t)own_code_end;
}

static bool is_in_arena(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)arena < ARENA_BYTES;
}

/* Nothing is used twice, so every block is zeroed. */
static void *arena_malloc(size_t size)
{
    size_t length = (size / ARENA_HEADER_BYTES + 2) * ARENA_HEADER_BYTES;
    size_t offset = size < ARENA_BYTES ? FETCH_ADD(arena_used, length) : ARENA_BYTES;

    if (size >= ARENA_BYTES || offset + length > ARENA_BYTES) {
        errno = ENOMEM;
        return NULL;
    }
    memcpy(arena + offset, &size, sizeof(size));
    return arena + offset + ARENA_HEADER_BYTES;
}

static void *arena_calloc(size_t count, size_t size)
{
    size_t total;

    return arena_malloc(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

static void *arena_realloc(void *pointer, size_t size)
{
    if (pointer && !is_in_arena(pointer))
        return real_realloc ? real_realloc(pointer, size) : NULL;

    void *moved = next.malloc(size);
    if (moved && pointer) {
        size_t old_size;

        memcpy(&old_size, (char *)pointer - ARENA_HEADER_BYTES, sizeof(old_size));
        memcpy(moved, pointer, old_size < size ? old_size : size);
    }
    return moved;
}

static void arena_free(void *pointer)
{
    if (!is_in_arena(pointer) && real_free)
        real_free(pointer);
}

NextAllocator next = {
    .malloc = arena_malloc, .calloc = arena_calloc, .realloc = arena_realloc, .free = arena_free
};

bool next_is_hooked(const char *symbol)
{
    return is_agent_code(dlsym(RTLD_DEFAULT, symbol));
}

/* No program defines or takes the address of both of these. */
bool next_is_before_libc(void)
{
    return next_is_hooked("malloc") || next_is_hooked("prlimit64");
}

/* Where the C library comes before the agent, nothing may come after it. */
void *next_find(const char *symbol)
{
    void *function = dlsym(RTLD_NEXT, symbol);

    return function || next_is_hooked(symbol) ? function : dlsym(RTLD_DEFAULT, symbol);
}

static void resolve_essentials(void)
{
    void *real_malloc = next_find("malloc"), *real_calloc = next_find("calloc");

    real_realloc = next_find("realloc");
    real_free = next_find("free");
    next.malloc = real_malloc;
    next.calloc = real_calloc;

    /* Only a host that has used the arena pays for telling its blocks from the rest. */
    if (LOAD(arena_used) == 0) {
        next.realloc = real_realloc;
        next.free = real_free;
    }
}

#define RESOLVE(name) next.name = exports_match(exports, #name)

static void resolve_others(Exports *exports)
{
    RESOLVE(posix_memalign);
    RESOLVE(aligned_alloc);
    RESOLVE(memalign);
    RESOLVE(valloc);
    RESOLVE(pvalloc);
    RESOLVE(free_sized);
    RESOLVE(free_aligned_sized);
    RESOLVE(mallocx);
    RESOLVE(rallocx);
    RESOLVE(xallocx);
    RESOLVE(sallocx);
    RESOLVE(dallocx);
    RESOLVE(sdallocx);
}

/* Two threads that race here store the same things. */
void next_resolve(void)
{
    if (this_thread.busy)
        return;

    int saved_errno = errno;
    this_thread.busy = true;
    system_resolve();

    /* A look-up that fails allocates. A sanitizer may be in the middle of starting, so the arena serves then.
     */
    if (!sanitizer_is_present())
        resolve_essentials();

    Exports exports;
    exports_begin(&exports);
    resolve_others(&exports);
    operators_resolve(&exports);
    exports_end(&exports);
    if (sanitizer_is_present())
        resolve_essentials();

    /* A look-up that succeeds clears what the failed ones left for the host's dlerror(). */
    (void)dlsym(RTLD_DEFAULT, "malloc");

    STORE(next.resolved, true);
    sampling_open_fast_frees();
    this_thread.busy = false;
    errno = saved_errno;
}
