/* Which users are in the group that may see everything. The user database may be on a server, so it is asked
 * on a thread. It is asked afresh for nearly every request, so that usermod needs no new login and no
 * restart. Start from `{ worker }`. */
#pragma once

#include "base/worker.h"
#include "model/model.h"

#define ADMIN_GROUP "memmond"

#define GID_NONE ((gid_t)-1)

enum {
    MAX_MEMBERSHIPS = 32
};

typedef struct Membership {
    uid_t uid;
    char name[USER_NAME_SIZE]; /* empty if there is none */
    gid_t admin_group;         /* GID_NONE if there is none */
    gid_t other_group;         /* that was asked about */
    bool in_admin_group;
    bool in_other_group;
} Membership;

typedef struct MembershipSlot {
    Membership membership;
    bool used;
    bool pending;
    double asked_time;
    double known_time;
} MembershipSlot;

typedef struct Members {
    Worker *worker;
    MembershipSlot slots[MAX_MEMBERSHIPS];
} Members;

/* Returns 0 with a recent answer, -EAGAIN while one is worth waiting for, -ETIMEDOUT, or -ENOMEM. */
int members_look_up(Members *members, uid_t uid, gid_t other_group, double now, Membership *ret);
