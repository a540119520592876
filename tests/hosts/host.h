/* A program that does the things by which heap profilers have broken their hosts: `host SCENARIO [ARGUMENT]`.
 * It prints "done" after the scenario, and stays until its input ends, so that its profile can be read.
 * With HOST_AWAITS_AGENT it prints "ready" before, so that it can be attached to. */
#pragma once

#include <stddef.h>

enum {
    BLOCK_BYTES = 100000
};

/* For a function that tests look for in a profile: it keeps its name and its frame. */
#if __has_attribute(noipa)
#define NAMED __attribute__((noipa))
#else
#define NAMED __attribute__((noinline))
#endif

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))
_Noreturn void fail(const char *condition, const char *file, int line);

/* Keeps the compiler from dropping an allocation, or from making a tail call of it. */
static inline void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

void *keep_block(void);
void churn(void);

/* Runs the function in a forked child, which must exit with 0. */
void in_child(void (*function)(void));

/* Prints the word, and waits for a byte of input or its end. */
void pause_at(const char *word);

extern const char *scenario_argument;

/* process.c */
void reopen_descriptors(void);
void fork_in_loader(void);
void unshare_user(void);
void limit_file_size(void);
void fork_later(void);
void load_library(void);
void daemonize(void);
void fork_workers(void);

/* mappings.c */
void map_memory(void);
void start_threads(void);

/* sandbox.c */
void enter_sandbox(void);
void sandbox_child(void);
void sandbox_parent(void);
void sandbox_clone(void);
void sandbox_exec(void);
void sandbox_fiber(void);
void outlast_a_second(void);

/* limits.c */
void fill_limit(void);

/* heap.c */
void call_every_function(void);
void call_jemalloc(void);
void free_after_destructors(void);
void reuse_address(void);
void fail_realloc(void);
void read_errno(void);
void free_by_pointer(void);

/* stacks.c */
void register_jit_frames(void);
void run_small_fiber(void);
void run_large_frames(void);
void recurse_deeply(void);
void bind_deeply(void);
void switch_stacks(void);
void handle_signal(void);
void swap_plugins(void);
void open_plugin(void);
void reopen_plugin(void);
void fill_stack_table(void);
