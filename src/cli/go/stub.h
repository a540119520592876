/* The x86-64 code that takes the place of runtime.exit in a Go program, and the page that it shares with us.
 *
 * The first goroutine that exits with status 0 is held: it stops the sampling, and then calls whichever
 * function of the runtime we ask for. A new thread ends the process with status 0 once we say so, or after a
 * few minutes. So the program ends even if that goroutine is stuck in a call, or if we are gone. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Each flag is one byte, since a wider write from outside may be seen half done. */
typedef struct GoMailbox {
    uint64_t holder;      /* the goroutine that is held, or 0 */
    uint64_t function;    /* to be called next */
    int64_t sample_bytes; /* what the rate was at the exit */
    uint8_t is_asked;     /* we set it, and the stub clears it as it calls the function */
    uint8_t returns;      /* 1 once it is held, and one more after each call */
    uint8_t is_released;
    uint32_t pid; /* a forked child is not held */
    uint64_t rate_address;
    uint64_t return_address; /* of a jump to the stub's resume_offset */
    uint64_t enter_call;     /* runtime.entersyscall */
    struct timespec nap;
    uint64_t signal_mask; /* start with all bits set */
    uint32_t naps_left;
} GoMailbox;

/* It starts with its entry, and its last 8 bytes are for the address of the mailbox. */
typedef struct GoStub {
    const uint8_t *code;
    size_t size;
    size_t resume_offset; /* where it goes on after a call */
} GoStub;

GoStub go_stub_get(void);
