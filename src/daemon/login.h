/* Whom the daemon is to become. */
#pragma once

#include "helper/privilege.h"

enum {
    LOGIN_MAX_GROUPS = 256
};

typedef struct FullLogin {
    Login user;
    int group_count;
    gid_t groups[LOGIN_MAX_GROUPS + 1]; /* with room for one more */
} FullLogin;

/* NULL is the user memmond, or else an ID of no account. The user database may hang, and a thread that is
 * stuck in it would keep root's capabilities, so a child asks it, for a second or two. */
int login_find(const char *wanted, FullLogin *ret, Error *error);
