/* The files of a process that take its mmap lock. Reading one can stall the target, and can hang for as long
 * as the target does, so never call these on the event loop. Errors are as in process.h. */
#pragma once

#include "base/buffer.h"
#include "procfs/process.h"

/* Java's class paths can be long, and come before the name of the main class. */
enum {
    CMDLINE_MAX_BYTES = 128 << 10
};

typedef struct ProcIdentity {
    pid_t pid;
    pid_t thread; /* stands in for a main thread that has exited, else 0 */
    uint64_t start_ticks;
} ProcIdentity;

typedef struct ProcRollup {
    double pss_bytes;
    double swap_pss_bytes;
    double uss_bytes;
    double lazy_free_bytes;
    double pss_anon_bytes; /* NAN before Linux 5.3, as is the next */
    double pss_shmem_bytes;
} ProcRollup;

/* Returns a descriptor for the process's folder, or -ESRCH if the PID has been reused. */
int proc_open(int procfs_fd, const ProcIdentity *identity);

/* Arguments stay separated by NUL. What is beyond the maximum is cut. */
int proc_cmdline_read(int directory_fd, Buffer *ret);

int proc_rollup_parse(const char *text, ProcRollup *ret);
int proc_rollup_read(int directory_fd, ProcRollup *ret);
