#include "http/members.h"

#include <grp.h>
#include <math.h>
#include <pwd.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"

#define FRESH_SECONDS 1
#define PATIENCE_SECONDS 2

/* So that an outage of the user database does not at once shut a scraper out. */
#define STALE_SECONDS (10 * MINUTE_SECONDS)

enum {
    /* An entry of a group lists its members. */
    ENTRY_BYTES = 1 << 20,
    MAX_GROUPS = 1 << 16,
};

typedef struct LookUp {
    Job job;
    MembershipSlot *slot; /* for finish() alone */
    Membership membership;
    bool failed;
} LookUp;

static void run(Job *job)
{
    LookUp *look_up = (LookUp *)job;
    Membership *membership = &look_up->membership;
    CLEANUP(freep) char *strings = malloc(ENTRY_BYTES);
    CLEANUP(freep) gid_t *groups = malloc(MAX_GROUPS * sizeof *groups);
    struct group group, *found_group = NULL;
    struct passwd user, *found_user = NULL;
    int count = MAX_GROUPS;

    look_up->failed =
        !strings || !groups ||
        error_is_shortage(-getgrnam_r(ADMIN_GROUP, &group, strings, ENTRY_BYTES, &found_group)) ||
        error_is_shortage(-getpwuid_r(membership->uid, &user, strings, ENTRY_BYTES, &found_user));
    membership->admin_group = found_group ? group.gr_gid : GID_NONE;
    if (!found_user)
        return;
    snprintf(membership->name, sizeof membership->name, "%s", user.pw_name);
    if (getgrouplist(user.pw_name, user.pw_gid, groups, &count) < 0)
        count = 0;
    for (int i = 0; i < count; i++) {
        membership->in_admin_group |= groups[i] == membership->admin_group;
        membership->in_other_group |= groups[i] == membership->other_group;
    }
}

static void finish(Job *job)
{
    const LookUp *look_up = (LookUp *)job;

    look_up->slot->pending = false;
    if (look_up->failed)
        return;
    look_up->slot->membership = look_up->membership;
    look_up->slot->known_time = clock_since_boot();
}

/* Returns NULL if every slot waits for the database. */
static MembershipSlot *slot_for(Members *members, uid_t uid, gid_t other_group)
{
    MembershipSlot *oldest = NULL;

    for (MembershipSlot *slot = members->slots; slot < members->slots + MAX_MEMBERSHIPS; slot++) {
        if (slot->used && slot->membership.uid == uid && slot->membership.other_group == other_group)
            return slot;
        if (!slot->pending && (!oldest || slot->asked_time < oldest->asked_time))
            oldest = slot;
    }
    if (oldest)
        *oldest = (MembershipSlot){ { uid, .other_group = other_group }, true, false, -INFINITY, -INFINITY };
    return oldest;
}

int members_look_up(Members *members, uid_t uid, gid_t other_group, double now, Membership *ret)
{
    MembershipSlot *slot = slot_for(members, uid, other_group);

    if (!slot)
        return -ETIMEDOUT;
    if (!slot->pending && now - fmax(slot->asked_time, slot->known_time) > FRESH_SECONDS) {
        LookUp *look_up = malloc(sizeof *look_up);

        if (!look_up)
            return -ENOMEM;
        *look_up =
            (LookUp){ { run, .finish = finish }, slot, .membership = { uid, .other_group = other_group } };
        slot->pending = true;
        slot->asked_time = now;
        worker_submit(members->worker, &look_up->job);
    }
    if (slot->pending && now - slot->asked_time < PATIENCE_SECONDS)
        return -EAGAIN;
    if (now - slot->known_time > STALE_SECONDS)
        return slot->pending ? -ETIMEDOUT : -ENOMEM;
    *ret = slot->membership;
    return 0;
}
