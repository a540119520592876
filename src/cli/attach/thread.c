#ifdef __x86_64__

#include "cli/attach/thread.h"

#include <linux/audit.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/attach/filter.h"

enum {
    PATIENCE_SECONDS = 5,
    SYSCALL_INSTRUCTION_BYTES = 2,

    /* What the kernel leaves as the result of a call that it may start again. No program sees these. */
    RESTART_UNLESS_HANDLED = 514,
    RESTART_FIRST = 512,
    RESTART_WHERE_IT_WAS = 516,
};

#define CALL(name) \
    { \
        SYS_##name, #name \
    }

/* Of the stub, of either C library's loader and allocator, and of the agents. */
static const struct {
    int number;
    const char *name;
} needed_calls[] = {
    CALL(memfd_create),
    CALL(mmap),
    CALL(munmap),
    CALL(mprotect),
    CALL(mremap),
    CALL(madvise),
    CALL(brk),
    CALL(open),
    CALL(openat),
    CALL(read),
    CALL(pread64),
    CALL(close),
    CALL(fcntl),
    CALL(fstat),
    CALL(stat),
    CALL(lstat),
    CALL(newfstatat),
    CALL(readlink),
    CALL(getcwd),
    CALL(ftruncate),
    CALL(fallocate),
    CALL(socket),
    CALL(connect),
    CALL(sendmsg),
    CALL(futex),
    CALL(nanosleep),
    CALL(prctl),
    CALL(prlimit64),
    CALL(geteuid),
    CALL(getrandom),
    CALL(shmctl),
    CALL(membarrier),
    CALL(clock_gettime),
    CALL(sched_getaffinity),
    CALL(rt_sigprocmask),
    CALL(restart_syscall),
};

static void on_alarm(UNUSED int signal)
{
}

Stop thread_await_stop(const Thread *thread)
{
    static bool has_handler;
    siginfo_t stop = { 0 };

    if (!has_handler)
        has_handler = sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL) == 0;
    alarm(PATIENCE_SECONDS);

    int r = waitid(P_PID, (id_t)thread->id, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
    alarm(0);
    if (r < 0 || stop.si_code != CLD_TRAPPED)
        return STOP_ENDED;
    if (stop.si_status >> 8 == PTRACE_EVENT_STOP)
        return (stop.si_status & 0xff) == SIGTRAP ? STOP_INTERRUPTED : STOP_SUSPENDED;
    return stop.si_status == (SIGTRAP | 0x80) ? STOP_SYSTEM_CALL : stop.si_status;
}

static long result_of(const Thread *thread)
{
    return (long)thread->registers.orig_rax >= 0 ? (long)thread->registers.rax : 0;
}

static void set_result(Thread *thread, long result)
{
    thread->registers.rax = (unsigned long)result;
    ptrace(PTRACE_SETREGS, thread->id, NULL, &thread->registers);
}

bool thread_is_in_call(const Thread *thread)
{
    return -result_of(thread) >= RESTART_FIRST && -result_of(thread) <= RESTART_WHERE_IT_WAS;
}

struct user_regs_struct thread_get_resumption(const Thread *thread)
{
    struct user_regs_struct registers = thread->registers;

    if (thread_is_in_call(thread)) {
        registers.rax = -result_of(thread) == RESTART_WHERE_IT_WAS ? SYS_restart_syscall : registers.orig_rax;
        registers.rip -= SYSCALL_INSTRUCTION_BYTES;
    }
    return registers;
}

void thread_release(Thread *thread, int signal)
{
    if (thread->id == 0)
        return;
    ptrace(PTRACE_SETREGS, thread->id, NULL, &thread->registers);
    ptrace(PTRACE_DETACH, thread->id, NULL, (long)signal);
    thread->id = 0;
}

static int check_filters(const Thread *thread, Error *error)
{
    struct sock_filter rules[BPF_MAXINSNS];
    long count, index = 0;

    for (; (count = ptrace(PTRACE_SECCOMP_GET_FILTER, thread->id, index, rules)) > 0; index++)
        for (size_t i = 0; i < ARRAY_SIZE(needed_calls); i++)
            if (!filter_is_harmless(rules, (size_t)count, AUDIT_ARCH_X86_64,
                                    (uint32_t)needed_calls[i].number))
                return error_set(error, -EPERM,
                                 "its seccomp filter might kill it for %s, which the agent needs",
                                 needed_calls[i].name);
    if (index > 0 && errno == ENOENT)
        return 0;
    return error_set(error, errno == EACCES && geteuid() != 0 ? -EACCES : -EPERM,
                     "it has a seccomp filter that might kill it, and reading that takes %s",
                     errno != EACCES  ? "a kernel with CONFIG_CHECKPOINT_RESTORE"
                     : geteuid() == 0 ? "CAP_SYS_ADMIN, and no filter on memmon itself"
                                      : "root; try again as root");
}

/* Going on where it was is a system call of its own, which the filter may not expect. */
static int check_confinement(Thread *thread, Error *error)
{
    long result = result_of(thread);

    if (result == -RESTART_WHERE_IT_WAS)
        set_result(thread, -RESTART_UNLESS_HANDLED);

    int r = check_filters(thread, error);
    if (r == 0 && result == -RESTART_WHERE_IT_WAS)
        set_result(thread, result);
    return r;
}

int thread_stop(const Target *target, pid_t id, Thread *ret, Error *error)
{
    if (ptrace(PTRACE_SEIZE, id, NULL, (long)PTRACE_O_TRACESYSGOOD) < 0)
        return errno == ESRCH
                   ? 0
                   : error_set(error, -EPERM, "the kernel does not let you trace it (%s)", strerror(errno));
    ret->id = id;
    ptrace(PTRACE_INTERRUPT, id, NULL, NULL);

    Stop stop = thread_await_stop(ret);
    if (stop == STOP_ENDED || ptrace(PTRACE_GETREGS, id, NULL, &ret->registers) < 0) {
        ret->id = 0;
        return 0;
    }

    /* Some calls, such as epoll_wait(), fail after any stop. This way they do so only for a signal's handler.
     */
    if (stop != STOP_SUSPENDED && result_of(ret) == -EINTR && ret->registers.orig_rax != SYS_close)
        set_result(ret, -RESTART_UNLESS_HANDLED);

    int r = target->filters > 0 ? check_confinement(ret, error) : 0;
    if (r == 0 && stop == STOP_INTERRUPTED)
        return 1;
    thread_release(ret, stop > 0 ? stop : 0);
    return r;
}

#endif
