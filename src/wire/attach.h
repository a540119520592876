/* What memmon asks of the native agent in a running process, by calling a function there. The agent may be
 * older than memmon, so a change of the request takes a new function. */
#pragma once

#include <stdint.h>

/* The loader is told to open this, which cannot exist, and is then given a memfd. */
#define ATTACH_FOLDER "/dev/null/"
#define ATTACH_MEMFD_NAME "libmemmon.so.0"
#define ATTACH_PATH ATTACH_FOLDER ATTACH_MEMFD_NAME

#define ATTACH_FUNCTION "memmon_private_attach_1"

typedef enum AttachAction {
    ACTION_ATTACH,
    ACTION_DETACH,
} AttachAction;

/* The function takes a pointer to this. It returns the table's descriptor, for the caller to close, or -1. */
typedef struct AttachRequest {
    uint32_t action;
    int32_t result; /* 0 or a negative errno; for detaching, -ENOTCONN or -ENOTSUP if it is not attached */
    uint64_t sample_bytes;
    char folder[112]; /* the daemon's */
} AttachRequest;
