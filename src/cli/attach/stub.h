/* The code that a stopped thread is sent to. It loads the agent if need be, calls it, and puts back all that
 * the thread had, so it needs no tracer once it has begun. This is for x86-64.
 *
 * It starts with the stack pointer at a StubFrame, which ends at the thread's red zone. */
#pragma once

#include <stdint.h>

#include "wire/attach.h"

enum {
    RED_ZONE_BYTES = 128,
    STUB_GENERAL_REGISTERS = 15,
};

/* stub.c has the offsets. */
typedef struct StubFrame {
    uint64_t earlier_signals;
    uint64_t blocked_signals;

    /* Functions in the target. With an `entry`, the agent is there already. */
    uint64_t errno_location;
    uint64_t dlopen;
    uint64_t dlsym;
    uint64_t dlerror;
    uint64_t entry;

    int64_t library_fd;  /* a memfd that the stub closes, unless this is made negative */
    uint64_t error_text; /* from dlerror() */
    uint64_t has_xsave;
    char path[32];
    char function[32];
    AttachRequest request;

    uint64_t registers[STUB_GENERAL_REGISTERS]; /* in the order of user_regs_struct */
    uint64_t flags;
    uint64_t return_address;
} StubFrame;

extern const char stub_start[], stub_end[];
