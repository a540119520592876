/* A library to preload. On allocations it takes the stack with the agent's unwinder and with libgcc's, and at
 * exit it appends to the file that COMPARE_REPORT names:
 *
 *     total STACKS MATCHES FRAMES
 *
 * Before that comes a line for each of the first few stacks that differ. COMPARE_EVERY=N takes one allocation
 * in N. COMPARE_SIGNALS=1 also compares in the handler of a fast timer, which lands on any instruction. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

#include "agent/native/unwind.h"
#include "glibc.h"

enum {
    MAX_DEPTH = 256,
    MAX_DIFFERENCES_SHOWN = 5,
    TIMER_MICROSECONDS = 200,
};

typedef struct Stack {
    size_t depth;
    uintptr_t frames[MAX_DEPTH];
} Stack;

static const char *report_path;
static unsigned long every, stacks, matches, frames, differences;
static __thread __attribute__((tls_model("initial-exec"))) unsigned long allocations;
static __thread __attribute__((tls_model("initial-exec"))) volatile bool busy;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    Stack *stack = data;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);

    if (address == 0 || stack->depth == MAX_DEPTH)
        return _URC_END_OF_STACK;
    stack->frames[stack->depth++] = address + (interrupted != 0);
    return _URC_NO_REASON;
}

static int open_report(void)
{
    return open(report_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

static void show_difference(const Stack *ours, const Stack *theirs, size_t agreed)
{
    uintptr_t last = theirs->frames[agreed - 1];
    UnwindObject object = { .path = "no object" };
    int report = open_report();

    unwind_find_object(last, &object);
    dprintf(report, "differs after %s(%s)+%#lx, frame %zu of our %zu and libgcc's %zu\n",
            program_invocation_short_name, object.path, (unsigned long)(last - object.bias), agreed,
            ours->depth, theirs->depth);
    close(report);
}

__attribute__((noinline)) static void compare(void)
{
    Stack ours, theirs;
    size_t agreed = 1; /* the first frames are two places in this function */
    int saved_errno = errno;

    busy = true;
    theirs.depth = 0;
    _Unwind_Backtrace(add_frame, &theirs);
    ours.depth = unwind_stack(ours.frames, MAX_DEPTH, &(bool){ false });
    while (agreed < ours.depth && agreed < theirs.depth && ours.frames[agreed] == theirs.frames[agreed])
        agreed++;

    __atomic_add_fetch(&stacks, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&frames, theirs.depth, __ATOMIC_RELAXED);
    /* The fallback gives up one frame of a stack that fills the buffer. */
    if (agreed >= MAX_DEPTH - 1 || (agreed == ours.depth && agreed == theirs.depth))
        __atomic_add_fetch(&matches, 1, __ATOMIC_RELAXED);
    else if (__atomic_add_fetch(&differences, 1, __ATOMIC_RELAXED) <= MAX_DIFFERENCES_SHOWN)
        show_difference(&ours, &theirs, agreed);
    busy = false;
    errno = saved_errno;
}

void *malloc(size_t size)
{
    if (every != 0 && !busy && ++allocations % every == 0)
        compare();
    return glibc_malloc(size);
}

static void on_timer(int number)
{
    (void)number;
    if (!busy)
        compare();
}

__attribute__((constructor)) static void start(void)
{
    const char *chosen = getenv("COMPARE_EVERY");

    report_path = getenv("COMPARE_REPORT");
    if (!report_path)
        return;
    unwind_init(NULL);
    compare(); /* libgcc sets itself up, which it could not do in a handler */
    every = chosen ? strtoul(chosen, NULL, 10) : 1;

    if (getenv("COMPARE_SIGNALS")) {
        struct timeval period = { .tv_usec = TIMER_MICROSECONDS };

        sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer, .sa_flags = SA_RESTART }, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
    }
}

__attribute__((destructor)) static void finish(void)
{
    if (!report_path)
        return;
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    every = 0;

    int report = open_report();
    dprintf(report, "total %lu %lu %lu\n", stacks, matches, frames);
    close(report);
}
