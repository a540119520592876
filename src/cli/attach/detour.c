#ifdef __x86_64__

#include "cli/attach/detour.h"

#include <cpuid.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "cli/attach/safe-point.h"

enum {
    /* setuid() in another thread waits for this one to answer it, and holds a lock that the loader needs. */
    GLIBC_SIGNAL_FOR_IDS = 33,

    /* A signal may come before the stub has blocked it. */
    MAX_TRIES = 20,

    NO_RESULT = 1,
};

typedef enum Progress {
    GOING_ON,
    FINISHED,
    TURNED_BACK,
    LEFT_ALONE,
} Progress;

typedef struct Escort {
    const Target *target;
    Detour *detour;
    Thread *thread;
    Error *error;
    uint64_t frame;
    bool is_in_call;
    bool has_begun;       /* its signals are blocked */
    int library_fd;       /* the target's, until the loader has it; else -1 */
    bool owns_library_fd; /* the stub does */
    int failure;          /* the first of ours or of the stub's own calls */
} Escort;

static bool has_xsave(void)
{
    unsigned a, b, features, d;

    return __get_cpuid(1, &a, &b, &features, &d) && features & bit_OSXSAVE;
}

static bool lay_out(Escort *escort)
{
    struct user_regs_struct resumption = thread_get_resumption(escort->thread);
    const Target *target = escort->target;
    Detour *detour = escort->detour;
    StubFrame *frame = &detour->frame;

    frame->blocked_signals = ~(UINT64_C(1) << (GLIBC_SIGNAL_FOR_IDS - 1));
    frame->library_fd = -1;
    frame->has_xsave = has_xsave();
    frame->request.result = NO_RESULT;
    snprintf(frame->path, sizeof frame->path, ATTACH_PATH);
    snprintf(frame->function, sizeof frame->function, ATTACH_FUNCTION);
    memcpy(frame->registers, &resumption, sizeof frame->registers);
    frame->flags = resumption.eflags;
    frame->return_address = resumption.rip;

    escort->frame = resumption.rsp - RED_ZONE_BYTES - sizeof *frame;
    return target_write(target, detour->place, stub_start, (size_t)(stub_end - stub_start)) &&
           target_write(target, escort->frame, frame, sizeof *frame);
}

static int reopen(const Escort *escort, int fd)
{
    char path[64];

    snprintf(path, sizeof path, "task/%d/fd/%d", escort->thread->id, fd);
    return openat(escort->target->fd, path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

static void note_failure(Escort *escort, long result)
{
    if (result < 0 && escort->failure == 0)
        escort->failure = (int)result;
}

/* The loader gets it only once it is whole. */
static void fill_library(Escort *escort, int fd)
{
    CLEANUP(closep) int own_fd = reopen(escort, fd);
    const Buffer *library = &escort->detour->library;

    escort->owns_library_fd = true;
    errno = own_fd < 0 ? errno : ENOSPC;
    if (own_fd >= 0 && write(own_fd, library->data, library->length) == (ssize_t)library->length)
        escort->library_fd = fd;
    else
        note_failure(escort, -errno);
}

/* The loader has just failed to open the path. If we die between the two steps, one descriptor is lost. */
static void supply_library(Escort *escort, struct user_regs_struct *registers)
{
    uint64_t name = registers->orig_rax == SYS_open ? registers->rdi : registers->rsi;
    char path[sizeof ATTACH_PATH];
    const int64_t none = -1;

    if ((long)registers->rax >= 0 || !target_read(escort->target, name, path, sizeof path) ||
        memcmp(path, ATTACH_PATH, sizeof path) != 0 ||
        !target_write(escort->target, escort->frame + offsetof(StubFrame, library_fd), &none, sizeof none))
        return;
    registers->rax = (unsigned long)TAKE_FD(escort->library_fd);
    escort->owns_library_fd = false;
    ptrace(PTRACE_SETREGS, escort->thread->id, NULL, registers);
}

static void read_result(Escort *escort)
{
    StubFrame *frame = &escort->detour->frame;
    char raw[256] = "", text[sizeof raw];

    target_read(escort->target, escort->frame, frame, sizeof *frame);
    if (frame->error_text == 0 || escort->failure < 0 ||
        pread(escort->target->memory_fd, raw, sizeof raw - 1, (off_t)frame->error_text) <= 0)
        return;
    text_make_printable(text, sizeof text, raw);
    error_set(escort->error, -ENOEXEC, "its loader did not take the agent: %s", text);
}

static void before_own_call(Escort *escort, const struct user_regs_struct *registers)
{
    if (registers->orig_rax == SYS_close && escort->owns_library_fd)
        escort->owns_library_fd = false;
    else if (registers->orig_rax == SYS_close)
        escort->detour->table_fd = reopen(escort, (int)registers->rdi);
    else if (registers->orig_rax == SYS_munmap)
        read_result(escort);
}

static Progress after_own_call(Escort *escort, const struct user_regs_struct *registers)
{
    long result = (long)registers->rax;

    note_failure(escort, result);
    if (registers->orig_rax == SYS_memfd_create && result >= 0)
        fill_library(escort, (int)result);
    if (registers->orig_rax != SYS_rt_sigprocmask)
        return GOING_ON;
    escort->has_begun = true;
    return result < 0 || registers->rdi == SIG_SETMASK ? FINISHED : GOING_ON;
}

static Progress at_system_call(Escort *escort)
{
    struct user_regs_struct registers;

    if (ptrace(PTRACE_GETREGS, escort->thread->id, NULL, &registers) < 0)
        return LEFT_ALONE;
    escort->is_in_call = !escort->is_in_call;

    bool is_own = registers.rip - escort->detour->place < (uint64_t)(stub_end - stub_start);
    if (is_own && !escort->is_in_call)
        return after_own_call(escort, &registers);
    if (is_own)
        before_own_call(escort, &registers);
    else if (!escort->is_in_call && escort->library_fd >= 0 &&
             (registers.orig_rax == SYS_open || registers.orig_rax == SYS_openat))
        supply_library(escort, &registers);
    return GOING_ON;
}

/* The stub could go back by itself, but a signal that has waited meanwhile must interrupt the system call
 * that the thread was in. Only a stop of the first kind gives that back to the kernel. */
static Progress finish(Escort *escort)
{
    ptrace(PTRACE_INTERRUPT, escort->thread->id, NULL, NULL);
    ptrace(PTRACE_CONT, escort->thread->id, NULL, NULL);

    Stop stop = thread_await_stop(escort->thread);
    if (stop != STOP_ENDED)
        thread_release(escort->thread, stop > 0 ? stop : 0);
    return FINISHED;
}

static Progress escort_thread(Escort *escort)
{
    struct user_regs_struct start = escort->thread->registers;
    Progress progress = GOING_ON;
    int signal = 0;

    start.rip = escort->detour->place;
    start.rsp = escort->frame;
    start.orig_rax = (unsigned long)-1;
    ptrace(PTRACE_SETREGS, escort->thread->id, NULL, &start);
    while (progress == GOING_ON) {
        ptrace(PTRACE_SYSCALL, escort->thread->id, NULL, (long)signal);

        Stop stop = thread_await_stop(escort->thread);
        signal = stop > 0 ? stop : 0;
        if (stop == STOP_SYSTEM_CALL) {
            progress = at_system_call(escort);
        } else if (stop != STOP_ENDED && !escort->has_begun) {
            thread_release(escort->thread, signal);
            progress = TURNED_BACK;
        } else if (stop == STOP_ENDED || stop == STOP_SUSPENDED) {
            progress = LEFT_ALONE;
        }
    }
    return progress == FINISHED ? finish(escort) : progress;
}

static int conclude(const Escort *escort, Progress progress)
{
    if (progress == LEFT_ALONE)
        return error_set(escort->error, -ESRCH, "it ended, or was stopped or frozen, on the way");
    if (escort->detour->frame.request.result != NO_RESULT)
        return 0;
    if (escort->failure < 0)
        return error_set(escort->error, -EIO, "it could not take the agent: %s", strerror(-escort->failure));
    return escort->error->message[0] ? -ENOEXEC : error_set(escort->error, -EIO, "the agent gave no answer");
}

int detour_run(const Target *target, Detour *detour, Error *error)
{
    const char *obstacle = "";

    for (int i = 0; i < MAX_TRIES; i++) {
        Thread thread = { 0 };
        Escort escort = { target, detour, &thread, error, .library_fd = -1 };
        int r = safe_point_reach(target, &thread, error);

        if (r < 0)
            return r;
        if (!lay_out(&escort)) {
            obstacle = "the kernel does not let us write to its code, or its stack is full";
            thread_release(&thread, 0);
            continue;
        }

        Progress progress = escort_thread(&escort);
        if (progress != TURNED_BACK)
            return conclude(&escort, progress);
        obstacle = "it gets one signal after another";
    }
    return error_set(error, -EBUSY, "%s", obstacle);
}

#endif
