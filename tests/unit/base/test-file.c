#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

TEST(a_held_descriptor_is_read_from_the_start_each_time)
{
    CLEANUP(closep) int fd = open(test_write_file("file", "first"), O_RDONLY | O_CLOEXEC);
    char text[16];

    ck_assert_int_eq(file_read_once(fd, text, sizeof text), 5);
    test_write_file("file", "new");
    ck_assert_int_eq(file_read_once(fd, text, sizeof text), 3);
    ck_assert_str_eq(text, "new");
}

TEST(a_single_read_of_a_long_file_is_cut_and_terminated)
{
    char text[4];

    ck_assert_int_eq(file_read_once_at(AT_FDCWD, test_write_file("file", "abcdef"), text, sizeof text), 3);
    ck_assert_str_eq(text, "abc");
}

TEST(a_file_may_be_as_long_as_the_limit_and_no_longer)
{
    static const size_t lengths[] = { 1, 4095, 4096, 4097, 10000 };

    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        CLEANUP(buffer_done) Buffer contents = { 0 };
        char text[10001] = "";

        memset(text, 'x', lengths[i]);
        const char *path = test_write_file("file", text);
        ck_assert_int_eq(file_read_all_at(AT_FDCWD, path, lengths[i], &contents), 0);
        ck_assert(streq(contents.data, text));
        ck_assert_int_eq(file_read_all_at(AT_FDCWD, path, lengths[i] - 1, &contents), -EFBIG);
    }
}

TEST(an_empty_file_gives_text_and_not_null)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };

    ck_assert_int_eq(file_read_all_at(AT_FDCWD, test_write_file("file", ""), 0, &contents), 0);
    ck_assert_pstr_eq(contents.data, "");
}

TEST(reading_gives_the_kernels_error)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };
    char text[16];

    ck_assert_int_eq(chdir(test_directory()), 0);
    ck_assert_int_eq(file_read_once_at(AT_FDCWD, "absent", text, sizeof text), -ENOENT);
    ck_assert_int_eq(file_read_all_at(AT_FDCWD, "absent", 10, &contents), -ENOENT);
    ck_assert_int_eq(file_read_all_at(AT_FDCWD, ".", 10, &contents), -EISDIR);
}

static int count_entry(UNUSED const struct dirent64 *entry, void *context)
{
    ++*(int *)context;
    return 0;
}

static int stop_at_once(const struct dirent64 *entry, void *context)
{
    count_entry(entry, context);
    return 7;
}

TEST(a_large_folder_is_listed_whole_each_time_unless_the_visitor_stops)
{
    CLEANUP(closep) int fd = open(test_directory(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int visited = 0;

    for (int i = 0; i < 300; i++) {
        char name[80];
        snprintf(name, sizeof name, "%070d", i);
        test_write_file(name, "");
    }
    ck_assert_int_eq(directory_list(fd, stop_at_once, &visited), 7);
    ck_assert_int_eq(visited, 1);
    for (int pass = 0; pass < 2; pass++) {
        visited = 0;
        ck_assert_int_eq(directory_list(fd, count_entry, &visited), 0);
        ck_assert_int_eq(visited, 300);
    }
}

TEST(a_folder_is_made_with_its_parents_and_may_exist_already)
{
    static const char *const paths[] = { "a/b/c", "a/b/c", "d//e/" };
    struct stat status;

    ck_assert_int_eq(chdir(test_directory()), 0);
    umask(022);
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        ck_assert_int_eq(directory_create(paths[i], 0700), 0);
        ck_assert_int_eq(stat(paths[i], &status), 0);
        ck_assert_uint_eq(status.st_mode & (S_IFMT | 0777), S_IFDIR | 0700);
    }
}

TEST(a_file_in_the_way_of_a_folder_is_an_error)
{
    ck_assert_int_eq(chdir(test_directory()), 0);
    test_write_file("file", "");
    ck_assert_int_eq(directory_create("file/below", 0700), -ENOTDIR);
    ck_assert_int_eq(directory_create("file", 0700), -ENOTDIR);
}
