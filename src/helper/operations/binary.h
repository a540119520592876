/* An ELF file whose code a process has mapped, even a deleted one, and then the debug files that belong to
 * it. Each is one that the process's user may read.
 *
 * Returns -ENOENT if the process maps no such file, -EPERM if it may be one that its user may not read, and
 * -EACCES if the process is closed to whoever runs the operation. */
#pragma once

#include "helper/operation.h"
#include "procfs/elf.h"

typedef struct BinaryArguments {
    uid_t uid; /* who asks; unless that is root or the process's user, only what anyone may read is given */
    char build_id[ELF_BUILD_ID_SIZE];
    char name[NAME_MAX + 1]; /* never opened, but compared with the names of the mapped files */
} BinaryArguments;

typedef struct FileIdentity {
    uint64_t mount; /* 0 if the kernel does not say */
    uint64_t device;
    uint64_t inode;
} FileIdentity;

typedef struct BinaryResult {
    FileIdentity files[HELPER_MAX_FDS];
    /* An open file keeps its mount busy. These are flags that say when that could be in someone's way. */
    uint32_t busies_other_mount; /* one that the process's program and root do not keep busy anyway */
    uint32_t busies_host_mount;  /* one that stays when the process has gone, other than the host's root */
} BinaryResult;

extern const HelperOperation binary_operation;
