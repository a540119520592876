#include "unwind-bounds.h"

#include "unwind-object.h"

#if UNWIND_HAS_OWN_WALK

#include <pthread.h>
#include <sys/resource.h>

/* The kernel maps nothing else within RLIMIT_STACK of the main stack's end. With no limit, count on this. */
#define MAX_MAIN_STACK_BYTES ((uintptr_t)1 << 30)

static uintptr_t main_stack_bytes;

static void read_main_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_STACK, &limit) == 0)
        main_stack_bytes = limit.rlim_cur < MAX_MAIN_STACK_BYTES ? limit.rlim_cur : MAX_MAIN_STACK_BYTES;
}

#endif

#if UNWIND_HAS_OWN_WALK && defined(__GLIBC__)

/* glibc's thread descriptor is larger than this, and keeps its StackBlock within it. */
#define DESCRIPTOR_SEARCH_BYTES 2048

/* Three neighbouring members of the descriptor. pthread_getattr_np() reports them, but it locks, allocates
 * and makes system calls. */
typedef struct StackBlock {
    uintptr_t start;
    uintptr_t size;
    uintptr_t guard_size;
} StackBlock;

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static size_t block_offset; /* 0 if it was not found */

static StackBlock block_at(size_t offset)
{
    StackBlock block;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pthread_t is the descriptor's address */
    memcpy(&block, (const char *)pthread_self() + offset, sizeof block);
    return block;
}

/* The layout is private, but a block that is known can be recognised. */
static void find_block(StackBlock known)
{
    for (size_t offset = 0; offset < DESCRIPTOR_SEARCH_BYTES && block_offset == 0; offset += sizeof(void *)) {
        StackBlock block = block_at(offset);

        if (known.size != 0 && memcmp(&block, &known, sizeof block) == 0)
            block_offset = offset;
    }
}

/* For any thread but the main one, whose block runs from 0 to the stack's end. */
static StackBlock ask_for_block(void)
{
    pthread_attr_t attributes;
    size_t size = 0, guard_size = 0;
    void *start = NULL;

    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return (StackBlock){ 0 };
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_getguardsize(&attributes, &guard_size);
    pthread_attr_destroy(&attributes);
    return (StackBlock){ (uintptr_t)start - guard_size, size + guard_size, guard_size };
}

void unwind_bounds_init(void)
{
    read_main_limit();
    find_block((StackBlock){ 0, (uintptr_t)__libc_stack_end, 0 });
    if (block_offset == 0)
        find_block(ask_for_block());
}

uintptr_t unwind_bounds_stack_end(uintptr_t address)
{
    uintptr_t main_end = (uintptr_t)__libc_stack_end;

    if (main_end - address < main_stack_bytes)
        return main_end;
    if (block_offset == 0)
        return 0;

    /* Any other thread has its descriptor at the top of its block. */
    StackBlock block = block_at(block_offset);
    uintptr_t end = (uintptr_t)pthread_self();
    bool is_sound = block.start != 0 && end - block.start < block.size;

    return is_sound && address >= block.start + block.guard_size && address < end ? end : 0;
}

#elif UNWIND_HAS_OWN_WALK

#include <sys/auxv.h>

/* musl's thread descriptor is larger than this, and keeps its StackBlock within it. */
#define DESCRIPTOR_SEARCH_BYTES 160

/* Four neighbouring members. They are 0 in the main thread, for which pthread_getattr_np() makes system
 * calls. */
typedef struct StackBlock {
    uintptr_t mapping;
    uintptr_t mapping_size;
    uintptr_t end;
    uintptr_t size;
} StackBlock;

void unwind_bounds_init(void)
{
    read_main_limit();
}

uintptr_t unwind_bounds_stack_end(uintptr_t address)
{
    /* The kernel puts those bytes above the first frame. */
    uintptr_t main_end = getauxval(AT_RANDOM) & ~(uintptr_t)7, self = (uintptr_t)pthread_self();

    if (main_end - address < main_stack_bytes)
        return main_end;

    /* The layout is private, but the mapping holds the stack and above it the descriptor itself. */
    for (size_t offset = 0; offset + sizeof(StackBlock) <= DESCRIPTOR_SEARCH_BYTES;
         offset += sizeof(void *)) {
        StackBlock block;

        memcpy(&block, (const char *)pthread_self() + offset, sizeof block);
        if (block.mapping != 0 && block.mapping % 4096 == 0 && block.mapping_size % 4096 == 0 &&
            self - block.mapping < block.mapping_size && block.end > block.mapping && block.end <= self &&
            block.size <= block.end - block.mapping)
            return block.end - address <= block.size ? block.end : 0;
    }
    return 0;
}

#endif
