/* Users and capabilities, for the daemon and the helper. Call these before there are threads, since each
 * thread has capabilities of its own. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Linux 5.9 split it off CAP_SYS_ADMIN. */
#ifndef CAP_CHECKPOINT_RESTORE
#define CAP_CHECKPOINT_RESTORE 40
#endif

#define CAPABILITY(number) (UINT64_C(1) << (number))

#define DAEMON_USER "memmond"

typedef struct Login {
    uid_t uid;
    gid_t gid;
    char name[256]; /* empty if no account has this ID */
} Login;

/* Takes the name of an account, or any ID. */
int user_parse(const char *text, Login *ret, Error *error);

/* The permitted ones. */
uint64_t capabilities_held(void);

/* Keeps later programs from gaining any but these, even as root. */
int capabilities_bound(uint64_t kept);

/* Gives up all but these. */
int capabilities_keep(uint64_t kept);
