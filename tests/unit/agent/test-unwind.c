#include "guarded.h"

#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>

#include "agent/native/unwind-bounds.h"
#include "agent/native/unwind-object.h"

#define NOINLINE __attribute__((noinline))

enum {
    MAX_DEPTH = 256,
    STACK_BYTES = 1 << 20,
};

static bool is_whole;
static uintptr_t ours[MAX_DEPTH];
static volatile size_t depth; /* also set by a signal handler */

static void use(void *pointer)
{
    __asm__ volatile("" : : "r"(pointer) : "memory");
}

NOINLINE static void compare_with_libgcc(void)
{
    static void *theirs[MAX_DEPTH];
    size_t their_depth = (size_t)backtrace(theirs, MAX_DEPTH);

    /* The first frames differ, and under ASan libgcc has one more. */
    depth = unwind_stack(ours, MAX_DEPTH, &is_whole);
    assert_that(depth > 1 && their_depth - depth <= 1 && ours[1] == (uintptr_t)__builtin_return_address(0),
                "%zu frames against %zu", depth, their_depth);
    for (size_t i = 1; i < depth; i++)
        assert_that(ours[i] - (uintptr_t)theirs[i + their_depth - depth] <= 1, "frame %zu differs", i);
}

static void descend(int levels);

NOINLINE static void plain_frame(int levels)
{
    char local[3000];

    descend(levels);
    use(local);
}

NOINLINE static void variable_frame(int levels)
{
    void *local = alloca((size_t)random_range(1, 2000));

    descend(levels);
    use(local);
}

/* With both, GCC keeps the CFA in memory. */
NOINLINE static void realigned_frame(int levels)
{
    _Alignas(128) char local[128];
    void *more = alloca((size_t)random_range(1, 200));

    use(local);
    descend(levels);
    use(more);
}

static int compare_and_descend(const void *levels, UNUSED const void *other)
{
    descend(*(const int *)levels);
    return 0;
}

NOINLINE static void library_frame(int levels)
{
    qsort((int[]){ levels, levels }, 2, sizeof(int), compare_and_descend);
}

static void descend(int levels)
{
    static void (*const kinds[])(int) = { plain_frame, variable_frame, realigned_frame, library_frame };

    if (levels == 0)
        compare_with_libgcc();
    else
        kinds[random_range(0, levels < 3 ? 3 : 2)](levels - 1);
}

static void *walk_random_stacks(void *unused)
{
    for (int round = 0; round < 300; round++)
        descend((int)random_range(0, 60));
    return unused;
}

TEST(random_stacks_are_walked_as_libgcc_walks_them)
{
    unwind_init(NULL);
    walk_random_stacks(NULL);
}

TEST(a_threads_stack_is_walked_whoever_allocated_it)
{
    pthread_attr_t attributes;
    pthread_t thread;

    unwind_init(NULL);
    ck_assert(pthread_create(&thread, NULL, walk_random_stacks, NULL) == 0 &&
              pthread_join(thread, NULL) == 0);

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, map_guarded(STACK_BYTES), STACK_BYTES);
    ck_assert_int_eq(pthread_create(&thread, &attributes, walk_random_stacks, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void descend_in_handler(UNUSED int number)
{
    descend(5);
}

TEST(a_walk_passes_through_a_signal_frame)
{
    unwind_init(NULL);
    descend(0);
    size_t outside = depth;

    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = descend_in_handler }, NULL);
    raise(SIGUSR1);
    ck_assert_uint_gt(depth, outside + 5);
}

TEST(a_walk_stores_no_more_than_it_may)
{
    uintptr_t frames[4] = { 0 };

    unwind_init(NULL);
    ck_assert_uint_eq(unwind_stack(frames, 0, &is_whole), 0);
    ck_assert_uint_eq(frames[0], 0);
    ck_assert_uint_ge(unwind_stack(frames, 3, &is_whole), 2);
    ck_assert_uint_eq(frames[3], 0);
}

TEST(an_address_leads_to_its_object_and_build_id)
{
    UnwindObject program, library;
    const uint8_t *first, *second;

    unwind_init(NULL);
    ck_assert(unwind_find_object((uintptr_t)descend, &program));
    ck_assert_str_eq(program.path, "");
    ck_assert(unwind_find_object(getauxval(AT_BASE) + 1, &library));
    ck_assert_uint_eq(library.bias, getauxval(AT_BASE));
    assert_contains(library.path, "/ld");

    ck_assert_uint_eq(unwind_object_build_id(&program, &first), 20);
    ck_assert_uint_eq(unwind_object_build_id(&library, &second), 20);
    ck_assert_mem_ne(first, second, 20);

    ck_assert(!unwind_find_object(0, &library));
    ck_assert(!unwind_find_object((uintptr_t)map_guarded(STACK_BYTES), &library));
}

#if UNWIND_HAS_OWN_WALK

/* Calls the function on another stack, with any rbp. Its unwind information claims a frame pointer. */
void call_with_registers(void (*function)(void), void *rsp, uintptr_t rbp);
__asm__(".pushsection .text\n"
        "call_with_registers:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa %rbp, 16\n"
        ".cfi_offset %rbp, -16\n"
        "push %rbp; push %rbx\n"
        "mov %rsp, %rbx; mov %rsi, %rsp; mov %rdx, %rbp\n"
        "call *%rdi\n"
        "mov %rbx, %rsp\n"
        "pop %rbx; pop %rbp\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection");

NOINLINE static void walk(void)
{
    depth = unwind_stack(ours, MAX_DEPTH, &is_whole);
}

/* The words above `rsp` become real return addresses and pointers near the stack, which lead a walk astray.
 */
static void walk_into_rubbish(uintptr_t *rsp, size_t words)
{
    uintptr_t real[MAX_DEPTH];
    size_t count, deepest = 0;

    descend(20);
    memcpy(real, ours, sizeof real);
    count = depth;
    for (int round = 0; round < 5000; round++) {
        int64_t reach = INT64_C(1) << random_range(4, 22);

        for (size_t i = 0; i < words; i++)
            rsp[i] = random_range(0, 2) ? real[random_range(0, (int64_t)count - 1)]
                                        : (uintptr_t)rsp + 8 * random_range(-reach, reach);
        call_with_registers(walk, rsp, (uintptr_t)rsp + 8 * random_range(-reach, reach));
        deepest = depth > deepest ? depth : deepest;
    }
    ck_assert_uint_gt(deepest, 3);
}

TEST(rubbish_on_a_fibers_stack_causes_no_fault)
{
    uintptr_t *end = (uintptr_t *)(map_guarded(STACK_BYTES) + STACK_BYTES);

    unwind_init(NULL);
    walk_into_rubbish(end - 128, 128);
}

static void *walk_into_rubbish_in_thread(void *stack)
{
    uintptr_t start = (uintptr_t)stack;

    ck_assert_uint_eq(unwind_bounds_stack_end(start - 1), 0);
    ck_assert_uint_eq(unwind_bounds_stack_end(start + STACK_BYTES), 0);
    ck_assert_uint_gt(unwind_bounds_stack_end(start), (uintptr_t)__builtin_frame_address(0));
    ck_assert_uint_le(unwind_bounds_stack_end(start), start + STACK_BYTES);
    walk_into_rubbish((uintptr_t *)stack + 8192, 128);
    return NULL;
}

TEST(rubbish_on_a_threads_stack_causes_no_fault)
{
    uint8_t *stack = map_guarded(STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;

    unwind_init(NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    ck_assert_int_eq(pthread_create(&thread, &attributes, walk_into_rubbish_in_thread, stack), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

#endif
