/* Leads the main thread of our own child through its start, on x86-64. Signals are passed on to it, and it is
 * never reaped. Each function leaves it stopped, unless it has ended. Errors are as in exit.h. */
#pragma once

#include "base/error.h"
#include "procfs/go/image.h"

typedef struct Tracee {
    pid_t pid;       /* 0 unless it is traced */
    double deadline; /* for all of its start */
} Tracee;

/* In the child, as the last thing before exec. */
void tracee_prepare(void);

/* Waits for the stop that follows exec. Call tracee_release() also if this fails. */
int tracee_take(pid_t pid, Tracee *tracee, Error *error);
void tracee_release(Tracee *tracee);

/* Runs it until it enters that system call. */
int tracee_run_to_call(Tracee *tracee, long number, Error *error);

/* No other thread may come to that address meanwhile. */
int tracee_run_to(Tracee *tracee, const GoImage *image, uint64_t address, Error *error);

/* After tracee_run_to(), gives it a page of zeros. `instruction` is the address of any `syscall`. */
int tracee_map_page(Tracee *tracee, const GoImage *image, uint64_t instruction, uint64_t *ret, Error *error);
