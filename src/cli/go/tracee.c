#ifdef __x86_64__

#include "cli/go/tracee.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/clock.h"

enum {
    PATIENCE_SECONDS = 20,
    MIN_NAP_US = 10,
    MAX_NAP_US = 2000,

    BREAKPOINT = 0xcc,
    SYSCALL_INSTRUCTION_BYTES = 2,
    CODE_SEGMENT_64 = 0x33,
    KERNEL_MASK_BYTES = 8,

    AT_SYSTEM_CALL = SIGTRAP | 0x80,
    AT_EXEC = SIGTRAP | PTRACE_EVENT_EXEC << 8,
};

static sigset_t inherited_mask;

__attribute__((constructor)) static void note_inherited_mask(void)
{
    sigprocmask(SIG_BLOCK, NULL, &inherited_mask);
}

/* Any signal would stop it before exec, while its parent waits for nothing but exec. */
void tracee_prepare(void)
{
    sigset_t others;

    sigfillset(&others);
    sigdelset(&others, SIGTRAP);
    sigprocmask(SIG_SETMASK, &others, NULL);
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

/* With __WCLONE, an ordinary child is found only if we trace it. Returns what it has stopped for, or 0. */
static int peek(const Tracee *tracee)
{
    siginfo_t stop = { 0 };

    if (waitid(P_PID, (id_t)tracee->pid, &stop, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | (int)__WCLONE) < 0)
        return -ECHILD;
    return stop.si_pid == 0 ? 0 : stop.si_code == CLD_TRAPPED ? stop.si_status : -ESRCH;
}

/* Only a thread that is stopped can be let go, so one that is late is sent SIGSTOP, which it never gets. */
static int await_stop(Tracee *tracee, Error *error)
{
    int stop;

    for (useconds_t nap = MIN_NAP_US; (stop = peek(tracee)) == 0; nap = MIN(2 * nap, MAX_NAP_US)) {
        if (tracee->deadline > 0 && clock_since_boot() > tracee->deadline) {
            syscall(SYS_tgkill, tracee->pid, tracee->pid, SIGSTOP);
            tracee->deadline = 0;
        }
        usleep(nap);
    }
    if (stop == -ECHILD)
        return error_set(error, -EPERM,
                         "memmon may not trace its start; allow ptrace, and run memmon under no debugger");
    if (stop < 0)
        return error_set(error, stop, "it ended before its runtime had started");
    if (stop == AT_EXEC)
        return error_set(error, -ENOEXEC, "it ran another program in its place");
    if (stop == SIGSTOP && tracee->deadline == 0)
        return error_set(error, -ETIMEDOUT, "its runtime did not start within %d s", PATIENCE_SECONDS);
    return stop;
}

/* A stop of the whole process has no details, and its signal has been delivered already. */
static long signal_to_pass(const Tracee *tracee, int stop)
{
    siginfo_t details;

    return stop > 0 && stop < NSIG && ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &details) == 0 ? stop : 0;
}

/* `goal` is the number of a system call, or the address after a breakpoint. */
static int run_until(Tracee *tracee, int wanted, uint64_t goal, struct user_regs_struct *ret, Error *error)
{
    for (int stop = 0;;) {
        ptrace(wanted == AT_SYSTEM_CALL ? PTRACE_SYSCALL : PTRACE_CONT, tracee->pid, NULL,
               signal_to_pass(tracee, stop));
        if ((stop = await_stop(tracee, error)) < 0)
            return stop;
        if (stop == wanted && ptrace(PTRACE_GETREGS, tracee->pid, NULL, ret) == 0 &&
            (wanted == AT_SYSTEM_CALL ? ret->orig_rax : ret->rip) == goal)
            return 0;
    }
}

int tracee_take(pid_t pid, Tracee *tracee, Error *error)
{
    struct user_regs_struct registers;
    int stop;

    *tracee = (Tracee){ pid, clock_since_boot() + PATIENCE_SECONDS };
    while ((stop = await_stop(tracee, error)) > 0 && stop != SIGTRAP)
        ptrace(PTRACE_CONT, pid, NULL, signal_to_pass(tracee, stop));
    ptrace(PTRACE_SETSIGMASK, pid, (long)KERNEL_MASK_BYTES, &inherited_mask);
    if (stop < 0)
        return stop;
    if (ptrace(PTRACE_SETOPTIONS, pid, NULL, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)) < 0 ||
        ptrace(PTRACE_GETREGS, pid, NULL, &registers) < 0)
        return error_set(error, -EIO, "it cannot be traced: %m");
    return registers.cs == CODE_SEGMENT_64 ? 0 : error_set(error, -ENOEXEC, "it is a 32-bit program");
}

/* SIGCONT takes back a SIGSTOP of ours that it has not come to. */
void tracee_release(Tracee *tracee)
{
    if (tracee->pid == 0)
        return;
    if (tracee->deadline == 0)
        kill(tracee->pid, SIGCONT);
    ptrace(PTRACE_DETACH, tracee->pid, NULL, NULL);
    tracee->pid = 0;
}

int tracee_run_to_call(Tracee *tracee, long number, Error *error)
{
    struct user_regs_struct registers;

    return run_until(tracee, AT_SYSTEM_CALL, (uint64_t)number, &registers, error);
}

int tracee_run_to(Tracee *tracee, const GoImage *image, uint64_t address, Error *error)
{
    struct user_regs_struct registers;
    uint8_t original;

    if (!go_memory_read(image, address, &original, 1) ||
        !go_memory_write(image, address, &(uint8_t){ BREAKPOINT }, 1))
        return error_set(error, -EPERM, "its code cannot be changed: %m");

    int r = run_until(tracee, SIGTRAP, address + 1, &registers, error);
    go_memory_write(image, address, &original, 1);
    if (r < 0)
        return r;
    registers.rip = address;
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &registers);
    return 0;
}

/* No handler may run meanwhile, since the registers could then not be put back after a failure. */
int tracee_map_page(Tracee *tracee, const GoImage *image, uint64_t instruction, uint64_t *ret, Error *error)
{
    uint64_t mask, others = ~(UINT64_C(1) << (SIGTRAP - 1));
    struct user_regs_struct before, call;

    if (ptrace(PTRACE_GETREGS, tracee->pid, NULL, &before) < 0 ||
        ptrace(PTRACE_GETSIGMASK, tracee->pid, (long)sizeof mask, &mask) < 0)
        return error_set(error, -EIO, "it cannot be traced: %m");
    call = before;
    call.rip = instruction;
    call.rax = SYS_mmap;
    call.rdi = call.r9 = 0;
    call.rsi = PAGE_SIZE;
    call.rdx = PROT_READ | PROT_WRITE;
    call.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
    call.r8 = UINT64_MAX;
    ptrace(PTRACE_SETSIGMASK, tracee->pid, (long)sizeof others, &others);
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &call);

    int r = tracee_run_to(tracee, image, instruction + SYSCALL_INSTRUCTION_BYTES, error);
    ptrace(PTRACE_GETREGS, tracee->pid, NULL, &call);
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &before);
    ptrace(PTRACE_SETSIGMASK, tracee->pid, (long)sizeof mask, &mask);
    if (r < 0)
        return r;
    if (call.rax % PAGE_SIZE != 0)
        return error_set(error, -ENOMEM, "it has no room for one more page");
    *ret = call.rax;
    return 0;
}

#endif
