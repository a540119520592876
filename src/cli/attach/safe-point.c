#ifdef __x86_64__

#include "cli/attach/safe-point.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#include "base/clock.h"
#include "cli/attach/image.h"

#define PATIENCE_SECONDS 3

enum {
    /* No lock of an allocator is waited for this long. */
    SETTLED_MICROSECONDS = 100000,
    RETRY_MICROSECONDS = 500,
    ROUNDS_BEFORE_SETTLED = 8,

    SCANNED_STACK_WORDS = 8192,
    MAX_LOADER_STATE_BYTES = 16 << 10,
    STATUS_BYTES = 16 << 10,
    USER_CODE_SEGMENT = 0x33,
    MAX_SIGNAL_FRAME_BYTES = 1024,
};

typedef enum Safety {
    UNSAFE,
    SAFE_IF_SETTLED, /* it may be waiting for a lock of the allocator */
    SAFE_IF_BLOCKED, /* the allocator makes such calls too, but they return at once */
    SAFE,
} Safety;

typedef struct SystemCall {
    long number;
    unsigned long arguments[4];
} SystemCall;

typedef struct Search {
    const Target *target;
    Thread *thread;
    Error *error;
    RemoteSymbol loader_state;
    Safety least; /* of a blocked thread's call, in this round */
    bool takes_running;
    double deadline;
    const char *obstacle; /* the latest */
} Search;

/* A stop would end a large transfer early, and the program would see that. */
static Safety safety_of(const SystemCall *call)
{
    const unsigned long *arguments = call->arguments;

    switch (call->number) {
    case SYS_futex:
        return (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? SAFE_IF_BLOCKED : SAFE_IF_SETTLED;
    case SYS_write:
    case SYS_sendto:
        return arguments[2] <= PIPE_BUF ? SAFE_IF_BLOCKED : UNSAFE;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL ? UNSAFE : SAFE;
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL ? UNSAFE : SAFE;
    case SYS_read:
    case SYS_readv:
    case SYS_open:
    case SYS_openat:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
        return SAFE_IF_BLOCKED;
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
    case SYS_io_getevents:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_mq_timedreceive:
        return SAFE;
    default:
        return UNSAFE;
    }
}

/* Whatever defines malloc() counts as an allocator, and so do the C library and the agent. */
static bool is_ordinary_code(const Target *target, uint64_t address)
{
    const Library *library = target_find_code(target, address);

    return library && library->base != target->loader && !skip_prefix(library->name, "ld-") &&
           image_find_symbol(target, library, "malloc").address == 0;
}

static bool is_at_safe_place(const Search *search)
{
    const struct user_regs_struct *registers = &search->thread->registers;
    SystemCall call = { (long)registers->orig_rax,
                        { registers->rdi, registers->rsi, registers->rdx, registers->r10 } };

    if (call.number < 0)
        return is_ordinary_code(search->target, registers->rip);
    return safety_of(&call) >= (thread_is_in_call(search->thread) ? search->least : SAFE) &&
           target_find_code(search->target, registers->rip);
}

/* A handler may have interrupted malloc(). It runs with its signal blocked, above a frame that has the
 * earlier mask. */
static bool is_in_signal_handler(const Target *target, const Thread *thread)
{
    enum {
        SEGMENTS = offsetof(ucontext_t, uc_mcontext.gregs[REG_CSGSFS]) / sizeof(uint64_t),
        FLOATS = offsetof(ucontext_t, uc_mcontext.fpregs) / sizeof(uint64_t),
        MASK = offsetof(ucontext_t, uc_sigmask) / sizeof(uint64_t),
    };
    static uint64_t words[SCANNED_STACK_WORDS];
    uint64_t blocked = 0, start = thread->registers.rsp & ~(uint64_t)7;

    ptrace(PTRACE_GETSIGMASK, thread->id, sizeof blocked, &blocked);
    blocked &= target->caught_signals;

    ssize_t count =
        blocked ? pread(target->memory_fd, words, sizeof words, (off_t)start) / (ssize_t)sizeof *words : 0;
    for (ssize_t i = 0; i + MASK < count; i++)
        if ((uint16_t)words[i + SEGMENTS] == USER_CODE_SEGMENT &&
            words[i + FLOATS] - (start + (uint64_t)i * sizeof *words) < MAX_SIGNAL_FRAME_BYTES &&
            blocked & ~words[i + MASK])
            return true;
    return false;
}

/* glibc's locks are recursive mutexes at private places in this one variable. */
static bool loader_is_locked(const Search *search)
{
    static uint32_t words[MAX_LOADER_STATE_BYTES / sizeof(uint32_t)];
    size_t size = MIN(search->loader_state.size, sizeof words);

    if (size == 0 || !target_read(search->target, search->loader_state.address, words, size))
        return false;
    for (const uint32_t *word = words; (size_t)(word - words) + 5 <= size / sizeof *words; word += 2) {
        uint32_t lock = word[0], depth = word[1], owner = word[2], users = word[3], kind = word[4];

        if ((lock == 1 || lock == 2) && depth > 0 && owner > 0 && users > 0 &&
            kind == PTHREAD_MUTEX_RECURSIVE)
            return true;
    }
    return false;
}

static const char *find_obstacle(const Search *search)
{
    if (!is_at_safe_place(search))
        return "its threads stayed in the allocator, the C library or generated code";
    if (loader_is_locked(search))
        return "its loader stayed locked, as in dlopen";
    return is_in_signal_handler(search->target, search->thread) ? "it stayed in a signal handler" : NULL;
}

/* "running", or "7 0x7ffc1d3c6a10 0x1 0xffffffff ..." */
static Safety look_at_call(const Target *target, pid_t id, bool *ret_is_running)
{
    char text[256], *rest;
    SystemCall call;

    target_read_thread_file(target, id, "syscall", text, sizeof text);
    *ret_is_running = text[0] == 'r' || text[0] == '-';
    call.number = strtol(text, &rest, 10);
    for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
        call.arguments[i] = strtoul(rest, &rest, 16);
    return text[0] && !*ret_is_running ? safety_of(&call) : UNSAFE;
}

static bool is_settled(const Target *target, pid_t id, const char *status)
{
    char later[STATUS_BYTES];

    usleep(SETTLED_MICROSECONDS);
    target_read_thread_file(target, id, "status", later, sizeof later);
    return status_number(status, "voluntary_ctxt_switches", 10) ==
               status_number(later, "voluntary_ctxt_switches", 10) &&
           strstr(later, "\nState:\tS");
}

/* jemalloc's and the kernel's own threads are no place for the program's code. */
static bool may_try(Search *search, pid_t id)
{
    char status[STATUS_BYTES];
    bool is_running;
    Safety safety = look_at_call(search->target, id, &is_running);

    if (!is_running && safety == UNSAFE)
        search->obstacle =
            search->obstacle
                ?: "it stayed in a system call that a stop would cut short, such as a large write";
    if (search->takes_running ? !is_running : safety < search->least)
        return false;

    target_read_thread_file(search->target, id, "status", status, sizeof status);
    if (strstr(status, "\nx86_Thread_features:\tshstk")) {
        search->obstacle = "it has a shadow stack, which allows no detour";
        return false;
    }
    return !strstr(status, "\nState:\tD") && !skip_prefix(status, "Name:\tjemalloc_bg") &&
           !skip_prefix(status, "Name:\tiou-") &&
           (search->takes_running || safety != SAFE_IF_SETTLED || is_settled(search->target, id, status));
}

static int try_thread(pid_t id, void *context)
{
    Search *search = context;
    int r = clock_seconds(CLOCK_MONOTONIC) < search->deadline && may_try(search, id)
                ? thread_stop(search->target, id, search->thread, search->error)
                : 0;
    const char *obstacle = r > 0 ? find_obstacle(search) : NULL;

    if (!obstacle)
        return r;
    search->obstacle = obstacle;
    thread_release(search->thread, 0);
    return 0;
}

static int try_all(Search *search, Safety least, bool takes_running)
{
    search->least = least;
    search->takes_running = takes_running;
    return target_visit_threads(search->target, try_thread, search);
}

/* A thread that waits anyway comes first. */
int safe_point_reach(const Target *target, Thread *ret, Error *error)
{
    const Library *loader = target_find_library(target, "ld-");
    Search search = { target, ret, error,
                      .loader_state =
                          loader ? image_find_symbol(target, loader, "_rtld_global") : (RemoteSymbol){ 0 } };
    int r = 0;

    error->message[0] = '\0';
    search.deadline = clock_seconds(CLOCK_MONOTONIC) + PATIENCE_SECONDS;
    for (int round = 1; r == 0 && clock_seconds(CLOCK_MONOTONIC) < search.deadline; round++) {
        r = try_all(&search, SAFE_IF_BLOCKED, false) ?: try_all(&search, SAFE_IF_BLOCKED, true);
        if (r == 0 && round % ROUNDS_BEFORE_SETTLED == 0)
            r = try_all(&search, SAFE_IF_SETTLED, false);
        if (r == 0)
            usleep(RETRY_MICROSECONDS);
    }
    if (r == 0)
        return error_set(error, -EBUSY, "no moment was safe in %d seconds: %s", PATIENCE_SECONDS,
                         search.obstacle ?: "no thread of it could be stopped");
    return r > 0 ? 0 : error->message[0] ? r : error_set(error, -ESRCH, "it has ended");
}

#endif
