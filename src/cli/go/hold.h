/* Holds our own child, a Go program, as it exits with status 0, through the code in stub.h. Once that is in
 * place, nothing here needs the right to trace it. Errors are as in exit.h. */
#pragma once

#include "cli/go/tracee.h"

typedef struct GoHold {
    const GoImage *image;
    pid_t pid;
    uint64_t exit;           /* runtime.exit */
    uint64_t stub;           /* where there is room for it */
    uint64_t return_address; /* of the calls that the stub makes */
    uint64_t mailbox;        /* 0 unless it is installed */
    bool needs_continuing;
} GoHold;

/* Returns whether the runtime is as expected. The image must outlive the hold. */
bool go_hold_find(GoImage *image, pid_t pid, GoHold *ret);

/* Once the first goroutine runs. The addresses are of runtime.MemProfileRate and runtime.entersyscall. */
int go_hold_install(GoHold *hold, Tracee *tracee, uint64_t rate_address, uint64_t enter_call, Error *error);

bool go_hold_is_reached(const GoHold *hold);

/* The rate at which it sampled until then. Since then the rate has been 0. */
int64_t go_hold_sample_bytes(const GoHold *hold);

/* Waits a bounded time for something that the held program does. */
typedef bool GoCondition(const void *context);
int go_hold_await(const GoHold *hold, GoCondition *is_met, const void *context, Error *error);

/* Has the held goroutine call a function of the runtime, and waits until that has returned. */
int go_hold_call(const GoHold *hold, uint64_t function, Error *error);

/* Stops all of its threads. */
int go_hold_stop(GoHold *hold, Error *error);
bool go_hold_is_stopped(const GoHold *hold);

/* It exits with status 0 now, or as soon as it comes to that. */
void go_hold_release(GoHold *hold);
