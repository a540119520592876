#include "harness.h"

#include <stdio.h>

#include "base/paths.h"

#define NOBODY 65534

static void assert_default(const char *session, const char *expected)
{
    char path[PATH_MAX];

    setenv("XDG_RUNTIME_DIR", session, 1);
    runtime_directory_default(path);
    ck_assert_str_eq(path, expected);
}

/* Root in a user namespace may have no other user to turn into. */
TEST(the_default_directory_depends_on_the_user_and_the_session)
{
    uid_t original = geteuid();
    char in_tmp[32];

    if (original == 0) {
        assert_default("/run/user/0", "/run/memmond");
        if (seteuid(NOBODY) < 0)
            return;
    }
    snprintf(in_tmp, sizeof in_tmp, "/tmp/memmond-%u", geteuid());
    assert_default("/run/user/1000", "/run/user/1000/memmond");
    assert_default("relative", in_tmp);
    assert_default("", in_tmp);
    ck_assert_int_eq(seteuid(original), 0);
}

/* Only root can give a folder away. */
TEST(a_directory_is_trusted_only_if_it_is_ours_or_roots)
{
    Error error;

    ck_assert_int_eq(chdir(test_directory()), 0);
    ck_assert_int_eq(runtime_directory_check_owner(".", &error), 0);
    ck_assert_int_eq(runtime_directory_check_owner("absent", &error), -ENOENT);
    assert_contains(error.message, "absent");
    if (geteuid() == 0 && chown(".", NOBODY, NOBODY) == 0) {
        ck_assert_int_eq(runtime_directory_check_owner(".", &error), -EPERM);
        assert_contains(error.message, "another user");
    }
}
