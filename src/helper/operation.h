/* One thing that the helper does for the daemon. Each has a file in this folder, and a line in operations.c.
 *
 * The helper does not trust the daemon. So arguments name a process by PID and start time and never hold a
 * path to open, and a result holds figures, names, a sealed table or an ELF file that the process has mapped.
 * An operation changes nothing in any process. */
#pragma once

#include "procfs/slow.h"

enum {
    HELPER_MAX_ARGUMENT_BYTES = 8 << 10,
    HELPER_MAX_RESULT_BYTES = 64 << 10,
    HELPER_MAX_FDS = 16,
};

typedef struct HelperCall {
    int procfs_fd;
    ProcIdentity process;  /* all zeros for an operation that is about none */
    const void *arguments; /* any bytes at all, as far as the operation knows */
    void *result;          /* zeroed before the operation runs */

    /* These go with the result, and are the caller's to close. */
    int fds[HELPER_MAX_FDS];
    size_t fd_count;

    /* What the call took, and whether the helper ran it rather than the caller's own process. */
    double cpu_seconds;
    bool by_helper;
} HelperCall;

typedef struct HelperOperation {
    const char *name; /* up to 15 bytes */
    size_t argument_bytes;
    size_t result_bytes;
    /* Returns a negative errno, or 0 or more. It may hang, and runs beside other calls. */
    int (*run)(HelperCall *call);
} HelperOperation;

/* Runs it in this process. After a failure the call holds no descriptor. */
int helper_operation_run(const HelperOperation *operation, HelperCall *call);

void helper_call_close_fds(HelperCall *call);
