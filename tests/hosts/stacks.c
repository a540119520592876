/* Scenarios about stacks that are hard to walk. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "host.h"

enum {
    FIBER_BYTES = 4096,
    SIGNAL_STACK_BYTES = 64 << 10,
    LARGE_FRAME_BYTES = 100 << 10,
    GUARD_BYTES = 1 << 20,
};

/* Any access beyond either end faults. */
static char *map_stack(size_t size)
{
    char *area = mmap(NULL, size + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT(area != MAP_FAILED && mprotect(area + GUARD_BYTES, size, PROT_READ | PROT_WRITE) == 0);
    return area + GUARD_BYTES;
}

NAMED static void fiber_main(void)
{
    used(keep_block());
}

#ifdef __GLIBC__

static void run_fiber(void (*function)(void), size_t stack_bytes)
{
    static ucontext_t fiber, caller;

    EXPECT(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){ .ss_sp = map_stack(stack_bytes), .ss_size = stack_bytes };
    fiber.uc_link = &caller;
    makecontext(&fiber, function, 0);
    EXPECT(swapcontext(&caller, &fiber) == 0);
}

void run_small_fiber(void)
{
    churn(); /* binding malloc lazily would take more stack than there is */
    run_fiber(fiber_main, FIBER_BYTES);
}

NAMED static void with_large_frame(void)
{
    char buffer[LARGE_FRAME_BYTES];

    used(buffer);
    fiber_main();
    used(buffer);
}

NAMED static void start_of_fiber(void)
{
    with_large_frame();
    used(NULL);
}

void run_large_frames(void)
{
    run_fiber(start_of_fiber, (size_t)2 * LARGE_FRAME_BYTES);
}

/* Such a plugin finds the C library before any other. */
void bind_deeply(void)
{
    void *block = keep_block(), *plugin = dlopen("plugin-one.so", RTLD_LAZY | RTLD_DEEPBIND);

    EXPECT(plugin != NULL);
    void *(*allocate)(void) = dlsym(plugin, "plugin_one");
    void (*release)(void *) = dlsym(plugin, "plugin_release");
    EXPECT(allocate && release && allocate());
    if (strcmp(scenario_argument, "release") == 0)
        release(block);
}

#endif

NAMED static void on_signal(int number)
{
    (void)number;
    used(keep_block()); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it interrupts only raise() */
}

NAMED void handle_signal(void)
{
    stack_t stack = { .ss_sp = map_stack(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES };
    struct sigaction action = { .sa_handler = on_signal };

    if (strcmp(scenario_argument, "alternate") == 0)
        action.sa_flags = SA_ONSTACK;
    EXPECT(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    EXPECT(raise(SIGUSR1) == 0);
}

/* A name without a slash is looked for in the RUNPATH of whoever calls dlopen. */
NAMED static uintptr_t call_plugin(const char *file, const char *name)
{
    void *plugin = dlopen(file, RTLD_NOW);

    EXPECT(plugin != NULL);
    void *(*function)(void) = dlsym(plugin, name);
    EXPECT(function && function() && dlclose(plugin) == 0);
    return (uintptr_t)function;
}

NAMED void swap_plugins(void)
{
    uintptr_t first = call_plugin("plugin-one.so", "plugin_one");

    EXPECT(call_plugin("plugin-two.so", "plugin_two") == first);
}

void open_plugin(void)
{
    EXPECT(dlopen(scenario_argument, RTLD_NOW) != NULL);
}

/* The argument is the mode, as a number, followed by the path. */
void reopen_plugin(void)
{
    char *path;
    int mode = (int)strtol(scenario_argument, &path, 10);

    for (int i = 0; i < 3; i++) {
        void *plugin = dlopen(path, mode);

        EXPECT(plugin && dlclose(plugin) == 0);
    }
}

/* Each path has a stack of its own. */
NAMED static void descend(unsigned depth, unsigned path) /* NOLINT(misc-no-recursion) */
{
    if (depth == 0) {
        free(used(malloc(1)));
    } else if (path & 1) {
        descend(depth - 1, path >> 1);
        __asm__ volatile("nop");
    } else {
        descend(depth - 1, path >> 1);
        __asm__ volatile("nop; nop");
    }
}

void recurse_deeply(void)
{
    descend(200, 0);
    used(keep_block());
}

void fill_stack_table(void)
{
    for (unsigned path = 0; path < 1 << 16; path++)
        descend(16, path);
    used(keep_block());
}

#ifdef __x86_64__

/* As in many coroutine libraries, the unwind information does not know of the switch. It puts the caller's
 * frame beyond the new stack's end. */
void call_on_stack(void (*function)(void), char *stack_end);
__asm__(".pushsection .text\n"
        ".type call_on_stack, @function\n"
        "call_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbx\n"
        ".cfi_def_cfa_offset 16\n"
        "mov %rsp, %rbx\n"
        "mov %rsi, %rsp\n"
        "call *%rdi\n"
        "mov %rbx, %rsp\n"
        "pop %rbx\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection");

void switch_stacks(void)
{
    call_on_stack(fiber_main, map_stack(SIGNAL_STACK_BYTES) + SIGNAL_STACK_BYTES);
}

#endif

#if defined(__x86_64__) && defined(__GLIBC__)

void register_frame(void *eh_frame) __asm__("__register_frame");

static _Unwind_Reason_Code skip_frame(struct _Unwind_Context *context, void *data)
{
    (void)context, (void)data;
    return _URC_NO_REASON;
}

/* libgcc sorts registered frames on its next walk, and allocates for that with its lock held. */
NAMED static void called_from_jit(void)
{
    _Unwind_Backtrace(skip_frame, NULL);
    used(keep_block());
}

void register_jit_frames(void)
{
    /* push %rax; call *%rdi; pop %rax; ret */
    static const uint8_t code[] = { 0x50, 0xff, 0xd7, 0x58, 0xc3 };
    static struct __attribute__((packed, aligned(8))) {
        uint32_t common_length, common_id;
        uint8_t common[16];
        uint32_t length, distance_to_common;
        void *start;
        uint64_t size;
        uint8_t instructions[8];
        uint32_t end;
    } eh_frame = {
        .common_length = 20,
        .common = { 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1 }, /* CFA = rsp + 8; rip is at CFA - 8 */
        .length = 28,
        .distance_to_common = 28,
        .size = sizeof code,
        .instructions = { 0x41, 0x0e, 16 }, /* after the push, CFA = rsp + 16 */
    };
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT(page != MAP_FAILED);
    eh_frame.start = memcpy(page, code, sizeof code);
    EXPECT(mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0);
    register_frame(&eh_frame);
    ((void (*)(void (*)(void)))page)(called_from_jit);
}

#endif
