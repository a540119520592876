#include "harness.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "procfs/mountinfo.h"

TEST(mounts_are_read_with_any_optional_fields_and_bad_lines_skipped)
{
    char text[] =
        "36 27 0:32 /a\\134b /my\\040-\\040disk rw shared:9 master:1 - cgroup2 none rw,nsdelegate\n"
        "\n37 27 0:33 / - proc proc rw\n38 27 x / /bad rw - proc proc rw\n39 27 0:1 / /cut rw - proc\n"
        "40 27 259:1048575 / /proc rw - proc  rw,hidepid=2\n";
    char *cursor = text;
    Mount mount;

    ck_assert(mountinfo_next(&cursor, &mount));
    ck_assert_uint_eq(mount.device, makedev(0, 32));
    ck_assert_str_eq(mount.root, "/a\\b");
    ck_assert_str_eq(mount.point, "/my - disk");
    ck_assert_str_eq(mount.type, "cgroup2");
    ck_assert_str_eq(mount.options, "rw,nsdelegate");

    ck_assert(mountinfo_next(&cursor, &mount));
    ck_assert_uint_eq(mount.device, makedev(259, 1048575));
    ck_assert_str_eq(mount.options, "rw,hidepid=2");
    ck_assert(!mountinfo_next(&cursor, &mount));
}

TEST(a_damaged_line_gives_nothing_or_pieces_of_itself)
{
    for (int i = 0; i < 20000; i++) {
        char text[] = "36 27 0:32 / /a\\040b rw shared:9 - cgroup2 cgroup2 rw", *cursor = text;
        Mount mount;

        for (int changes = 0; changes < 3; changes++)
            text[random_range(0, sizeof text - 2)] = " -:\\07\n"[random_range(0, 7)];
        while (mountinfo_next(&cursor, &mount))
            assert_that(text < mount.root && mount.root < mount.point && mount.point < mount.type &&
                            mount.type < mount.options &&
                            mount.options + strlen(mount.options) < text + sizeof text,
                        "line %d", i);
    }
}

TEST(an_option_matches_by_its_whole_name)
{
    ck_assert(options_contain("hidepid", "hidepid"));
    ck_assert(options_contain("rw,hidepid=invisible,gid=5", "hidepid"));
    ck_assert(!options_contain("rw,nohidepid,hidepids,x=hidepid,", "hidepid"));
    ck_assert(!options_contain("", "hidepid"));
}

static void assert_lists_proc(const char *procfs)
{
    CLEANUP(closep) int fd = open(procfs, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(buffer_done) Buffer contents = { 0 };
    struct stat status;
    bool found = false;
    Mount mount;

    ck_assert_int_eq(stat("/proc", &status), 0);
    ck_assert_int_eq(mountinfo_read(fd, &contents), 0);
    for (char *cursor = contents.data; mountinfo_next(&cursor, &mount);)
        found |= mount.device == status.st_dev && streq(mount.type, "proc");
    ck_assert(found);
}

TEST(this_kernels_mounts_include_proc)
{
    assert_lists_proc("/proc");
}

TEST(a_procfs_without_self_falls_back_on_our_own_mounts)
{
    assert_lists_proc(test_directory());
}
