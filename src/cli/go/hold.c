#ifdef __x86_64__

#include "cli/go/hold.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/go/stub.h"
#include "procfs/go/functions.h"

enum {
    /* For one step, of which the longest is the marking of the whole heap. */
    PATIENCE_SECONDS = 30,
    /* After this the program ends by itself. */
    MAX_HELD_SECONDS = 300,
    NAP_US = 500,

    SYSCALL_OFFSET = 9, /* in exit_code */
    JUMP = 0xe9,
    JUMP_BYTES = 5,
};

/* mov 8(%rsp), %edi; mov $SYS_exit_group, %eax; syscall; ret */
static const uint8_t exit_code[] = { 0x8b, 0x7c, 0x24, 0x08, 0xb8, 0xe7, 0, 0, 0, 0x0f, 0x05, 0xc3 };

/* Two functions that run only as the program starts give the room. A signal's handler that finds a thread in
 * the first does not preempt it, and walks its stack no further. The second has no frame yet in its
 * first instruction. */
bool go_hold_find(GoImage *image, pid_t pid, GoHold *ret)
{
    GoSpan room[2];

    go_find_runtime_functions(image, (const char *[]){ "runtime.rt0_go", "runtime.schedinit" }, 2, room);
    *ret = (GoHold){ image, pid, go_find_runtime_code(image, "runtime.exit", exit_code, sizeof exit_code),
                     .stub = room[0].start, .return_address = room[1].start + 1 };
    return ret->exit != 0 && room[0].end >= ret->stub + go_stub_get().size &&
           room[1].end >= ret->return_address + JUMP_BYTES && go_is_frameless(image, ret->return_address);
}

static bool write_jump(const GoImage *image, uint64_t from, uint64_t to)
{
    uint32_t distance = (uint32_t)(to - from - JUMP_BYTES);
    uint8_t code[JUMP_BYTES] = { JUMP };

    memcpy(code + 1, &distance, sizeof distance);
    return go_memory_write(image, from, code, sizeof code);
}

/* runtime.exit is changed last, so that a failure leaves it as it was. */
int go_hold_install(GoHold *hold, Tracee *tracee, uint64_t rate_address, uint64_t enter_call, Error *error)
{
    const GoImage *image = hold->image;
    GoStub stub = go_stub_get();
    GoMailbox mailbox = { .pid = (uint32_t)hold->pid,
                          .rate_address = rate_address,
                          .return_address = hold->return_address,
                          .enter_call = enter_call,
                          .nap = { .tv_nsec = NAP_US * 1000L },
                          .signal_mask = UINT64_MAX,
                          .naps_left = MAX_HELD_SECONDS * (1000000 / NAP_US) };
    uint64_t page;
    int r = tracee_map_page(tracee, image, hold->exit + SYSCALL_OFFSET, &page, error);

    if (r < 0)
        return r;
    if (!go_memory_write(image, page, &mailbox, sizeof mailbox) ||
        !go_memory_write(image, hold->stub, stub.code, stub.size) ||
        !go_memory_write(image, hold->stub + stub.size - sizeof page, &page, sizeof page) ||
        !write_jump(image, hold->return_address, hold->stub + stub.resume_offset) ||
        !write_jump(image, hold->exit, hold->stub))
        return error_set(error, -EPERM, "its code cannot be changed: %m");
    hold->mailbox = page;
    return 0;
}

/* All zeros once the program has gone. */
static GoMailbox read_mailbox(const GoHold *hold)
{
    GoMailbox mailbox;

    go_memory_read(hold->image, hold->mailbox, &mailbox, sizeof mailbox);
    return mailbox;
}

static void set_flag(const GoHold *hold, size_t offset)
{
    go_memory_write(hold->image, hold->mailbox + offset, &(uint8_t){ 1 }, 1);
}

bool go_hold_is_reached(const GoHold *hold)
{
    return hold->mailbox != 0 && read_mailbox(hold).returns != 0;
}

int64_t go_hold_sample_bytes(const GoHold *hold)
{
    return read_mailbox(hold).sample_bytes;
}

/* What is read of a program that has gone may meet the condition by chance. */
int go_hold_await(const GoHold *hold, GoCondition *is_met, const void *context, Error *error)
{
    for (double deadline = clock_since_boot() + PATIENCE_SECONDS;; usleep(NAP_US)) {
        bool is_late = clock_since_boot() > deadline, is_done = is_met(context);

        if (!go_hold_is_reached(hold))
            return error_set(error, -ESRCH,
                             "it ended during the last collection, by a signal or by another goroutine");
        if (is_done)
            return 0;
        if (is_late)
            return error_set(error, -ETIMEDOUT,
                             "its last collection did not end within %d s; a goroutine that cannot be "
                             "preempted may have held it up",
                             PATIENCE_SECONDS);
    }
}

typedef struct Call {
    const GoHold *hold;
    uint8_t returns_before;
} Call;

static bool has_returned(const void *context)
{
    const Call *call = context;

    return read_mailbox(call->hold).returns != call->returns_before;
}

int go_hold_call(const GoHold *hold, uint64_t function, Error *error)
{
    Call call = { hold, read_mailbox(hold).returns };

    if (go_memory_write(hold->image, hold->mailbox + offsetof(GoMailbox, function), &function,
                        sizeof function))
        set_flag(hold, offsetof(GoMailbox, is_asked));
    return go_hold_await(hold, has_returned, &call, error);
}

bool go_hold_is_stopped(const GoHold *hold)
{
    siginfo_t stop = { 0 };

    waitid(P_PID, (id_t)hold->pid, &stop, WSTOPPED | WNOHANG | WNOWAIT);
    return stop.si_pid != 0;
}

/* Again each time, since SIGCONT from a terminal undoes it. */
static bool try_to_stop(const void *context)
{
    const GoHold *hold = context;

    if (go_hold_is_stopped(hold))
        return true;
    kill(hold->pid, SIGSTOP);
    return false;
}

int go_hold_stop(GoHold *hold, Error *error)
{
    hold->needs_continuing = true;
    return go_hold_await(hold, try_to_stop, hold, error);
}

void go_hold_release(GoHold *hold)
{
    if (hold->mailbox == 0)
        return;
    set_flag(hold, offsetof(GoMailbox, is_released));
    if (hold->needs_continuing)
        kill(hold->pid, SIGCONT);
    hold->mailbox = 0;
}

#endif
