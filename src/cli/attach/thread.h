/* Stops one thread of the target, and lets it go on as if it had not been stopped. This is for x86-64.
 *
 * A stop is only peeked at and never consumed, so that the kernel does the right thing if we die during it.
 */
#pragma once

#include <sys/user.h>

#include "cli/attach/target.h"

typedef struct Thread {
    pid_t id; /* 0 unless it is stopped */
    struct user_regs_struct registers;
} Thread;

typedef enum Stop {
    STOP_ENDED = -1, /* or it has not stopped in time */
    STOP_INTERRUPTED = -2,
    STOP_SUSPENDED = -3, /* with its whole process */
    STOP_SYSTEM_CALL = -4,
    /* Anything above 0 is a signal that it is about to get. */
} Stop;

/* Returns 1 if it is stopped, 0 if it cannot be just now, or a negative errno. It refuses a thread whose
 * seccomp filters might kill for a system call of the agent's. */
int thread_stop(const Target *target, pid_t id, Thread *ret, Error *error);

/* Waits for a few seconds at most. */
Stop thread_await_stop(const Thread *thread);

/* Gives it the registers in `thread`, and any signal that it has stopped for. */
void thread_release(Thread *thread, int signal);

/* Whether the kernel would start the system call again, once the thread goes on. */
bool thread_is_in_call(const Thread *thread);

/* The registers with which it goes on by itself, without that help. */
struct user_regs_struct thread_get_resumption(const Thread *thread);
