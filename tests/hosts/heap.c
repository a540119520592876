/* Scenarios about the allocation functions themselves. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"
#include "one-block.h"

enum {
    ALIGNMENT = 256,
    PAGE_MULTIPLE_BYTES = 128 << 10, /* pvalloc rounds up to pages */
    THREADS = 8,
};

static void *aligned(void *block)
{
    EXPECT(block && (uintptr_t)used(block) % ALIGNMENT == 0);
    return block;
}

NAMED static void *by_malloc(void)
{
    return used(malloc(PAGE_MULTIPLE_BYTES));
}

NAMED static void *by_calloc(void)
{
    char *block = used(calloc(PAGE_MULTIPLE_BYTES / 8, 8));

    EXPECT(block[0] == 0 && memcmp(block, block + 1, PAGE_MULTIPLE_BYTES - 1) == 0);
    return block;
}

NAMED static void *by_realloc(void)
{
    char *block = used(realloc(used(strdup("kept")), PAGE_MULTIPLE_BYTES));

    EXPECT(strcmp(block, "kept") == 0);
    return block;
}

NAMED static void *by_reallocarray(void)
{
    return used(reallocarray(used(malloc(8)), PAGE_MULTIPLE_BYTES / 8, 8));
}

NAMED static void *by_posix_memalign(void)
{
    void *block = NULL;

    EXPECT(posix_memalign(&block, 3, 8) == EINVAL);
    EXPECT(posix_memalign(&block, ALIGNMENT, PAGE_MULTIPLE_BYTES) == 0);
    return used(aligned(block));
}

NAMED static void *by_aligned_alloc(void)
{
    return used(aligned(aligned_alloc(ALIGNMENT, PAGE_MULTIPLE_BYTES)));
}

NAMED static void *by_memalign(void)
{
    return used(aligned(memalign(ALIGNMENT, PAGE_MULTIPLE_BYTES)));
}

NAMED static void *by_valloc(void)
{
    return used(aligned(valloc(PAGE_MULTIPLE_BYTES)));
}

/* Each function's first block is freed, and its second kept. */
void call_every_function(void)
{
    void *(*const functions[])(void) = { by_malloc,         by_calloc,        by_realloc,  by_reallocarray,
                                         by_posix_memalign, by_aligned_alloc, by_memalign, by_valloc };

    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *first = functions[i]();

        EXPECT(malloc_usable_size(functions[i]()) >= PAGE_MULTIPLE_BYTES);
        free(memset(first, 0xff, PAGE_MULTIPLE_BYTES));
    }
}

static void *find(const char *name)
{
    void *symbol = dlsym(RTLD_DEFAULT, name);

    EXPECT(symbol != NULL);
    return symbol;
}

NAMED void call_jemalloc(void)
{
    void *(*mallocx)(size_t, int) = find("mallocx");
    void *(*rallocx)(void *, size_t, int) = find("rallocx");
    void (*dallocx)(void *, int) = find("dallocx");
    void (*sdallocx)(void *, size_t, int) = find("sdallocx");
    void *blocks[] = { mallocx(1000, 0), mallocx(2000, 0), mallocx(4000, 0) };

    EXPECT(mallocx(BLOCK_BYTES, 0) && rallocx(mallocx(8000, 0), BLOCK_BYTES, 0));
    dallocx(blocks[0], 0);
    sdallocx(blocks[1], 2000, 0);
    free(used(blocks[2]));
}

static pthread_key_t key;
static __thread int destructor_rounds;

NAMED static void *allocate_for_thread(void)
{
    return used(malloc(BLOCK_BYTES));
}

/* Setting the key again puts the work off until every other destructor has run. */
static void destroy_last(void *block)
{
    if (++destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(key, block);
        return;
    }
    free(block);
    churn();
    keep_block();
}

static void *set_key(void *unused)
{
    pthread_setspecific(key, allocate_for_thread());
    used(strerror(-1)); /* glibc frees this text later still */
    return unused;
}

void free_after_destructors(void)
{
    pthread_t threads[THREADS];

    churn();
    EXPECT(pthread_key_create(&key, destroy_last) == 0);
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, set_key, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

NAMED static void *first_owner(void)
{
    return used(malloc(ONE_BLOCK_BYTES));
}

NAMED static void *second_owner(void *expected)
{
    EXPECT(used(malloc(ONE_BLOCK_BYTES)) == expected);
    return NULL;
}

static pthread_barrier_t handover;

static void *take_over(void *block)
{
    pthread_barrier_wait(&handover);
    second_owner(block);
    pthread_barrier_wait(&handover);
    return NULL;
}

static void let_other_thread_run(void)
{
    pthread_barrier_wait(&handover);
    pthread_barrier_wait(&handover);
}

/* Needs one-block.so. Another thread has the address again before the allocator's free, or realloc, returns.
 */
void reuse_address(void)
{
    void (**on_release)(void) = find("one_block_on_release");
    void *block = first_owner();
    pthread_t thread;

    pthread_barrier_init(&handover, NULL, 2);
    EXPECT(pthread_create(&thread, NULL, take_over, block) == 0);
    *on_release = let_other_thread_run;
    free(strcmp(scenario_argument, "realloc") == 0 ? used(realloc(block, 1)) : block);
    pthread_join(thread, NULL);
}

NAMED static void *freed_after_failure(void)
{
    return used(malloc(BLOCK_BYTES));
}

void fail_realloc(void)
{
    volatile size_t too_much = PTRDIFF_MAX;
    void *blocks[] = { keep_block(), freed_after_failure() };

    for (int i = 0; i < 2; i++) {
        EXPECT(!realloc(used(blocks[i]), too_much) && errno == ENOMEM);
        EXPECT(!reallocarray(used(blocks[i]), too_much, 4) && errno == ENOMEM);
    }
    EXPECT(!used(malloc(too_much)) && !used(calloc(too_much, 4)));
    free(blocks[1]);
}

static void allocate_with_errno_set(void)
{
    volatile int *error = &errno;

    *error = EDOM;
    for (size_t size = 1; size < BLOCK_BYTES; size += 97) {
        void *block = used(malloc(size));

        EXPECT(*error == EDOM);
        block = used(realloc(block, size + 8));
        EXPECT(*error == EDOM);
        free(block);
        EXPECT(*error == EDOM);
    }
}

/* In a child, the first sample makes the system calls that set up a table. */
void read_errno(void)
{
    allocate_with_errno_set();
    if (strcmp(scenario_argument, "pause") == 0)
        pause_at("started");
    in_child(allocate_with_errno_set);
}

/* As a container keeps a destructor. An agent that comes later cannot change this. */
static void (*volatile kept_free)(void *block);

__attribute__((constructor)) static void keep_free(void)
{
    kept_free = free;
}

void free_by_pointer(void)
{
    for (int i = 0; i < 20000; i++)
        kept_free(keep_block());
}
