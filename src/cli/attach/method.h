/* How the agent of one runtime is put into a running process, and taken out of it. Errors are as in target.h.
 */
#pragma once

#include "cli/attach/target.h"

typedef struct Attachment {
    const char *folder; /* the daemon's, from the root */
    uint64_t sample_bytes;
} Attachment;

typedef struct AttachMethod {
    /* Returns a descriptor for the agent's table. If there is none: 0, or -EALREADY with no message. */
    int (*attach)(Target *target, const Attachment *attachment, Error *error);

    /* Returns -ENOTCONN if it is not attached, and -ENOTSUP if it was started with the agent, with no
     * message. */
    int (*detach)(Target *target, Error *error);

    bool has_no_table; /* since the daemon reads the process from outside */
} AttachMethod;

extern const AttachMethod native_attach_method, jvm_attach_method, node_attach_method, go_attach_method;

/* Appends an agent's library, from beside memmon or from where it is installed. */
int agent_library_read(const char *name, char ret_path[static PATH_MAX], Buffer *contents, Error *error);

/* Refuses a process whose seccomp filters might kill it for what an agent does. It may stop a thread briefly.
 */
int target_check_filters(Target *target, Error *error);
