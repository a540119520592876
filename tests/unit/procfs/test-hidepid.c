#include <stdio.h>
#include <sys/sysmacros.h>

#include "harness.h"
#include "procfs/hidepid.h"

#define OPEN "22 1 0:21 / /proc rw - proc proc rw\n"
#define HIDDEN "23 1 0:22 / /proc rw - proc proc rw,gid=115,hidepid=invisible\n"
#define ELSEWHERE "24 1 0:23 / /host/proc rw - proc proc rw,hidepid=2\n"

static Hidepid parse(const char *mounts, unsigned minor)
{
    char text[512];

    snprintf(text, sizeof text, "%s", mounts);
    return hidepid_parse(text, makedev(0, minor));
}

TEST(hidepid_is_that_of_the_topmost_proc_or_of_the_one_that_is_read)
{
    ck_assert(!parse(OPEN ELSEWHERE, 21).on);
    ck_assert(!parse(HIDDEN OPEN, 21).on);
    ck_assert(parse(OPEN HIDDEN, 99).on);
    ck_assert(parse(OPEN ELSEWHERE, 23).on);
    ck_assert_uint_eq(parse(OPEN HIDDEN, 99).exempt_group, 115);
    ck_assert_uint_eq(parse(OPEN ELSEWHERE, 23).exempt_group, 0);
}
