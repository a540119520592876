#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"

/* Sends standard error to a file, which JOURNAL_STREAM names if `inode_offset` is 0. */
static void capture(unsigned inode_offset)
{
    CLEANUP(closep) int fd = open(test_write_file("log", ""), O_RDWR | O_CLOEXEC);
    struct stat status;
    char stream[48];

    ck_assert_int_eq(dup2(fd, STDERR_FILENO), STDERR_FILENO);
    ck_assert_int_eq(fstat(fd, &status), 0);
    snprintf(stream, sizeof stream, "%llu:%llu", (unsigned long long)status.st_dev,
             (unsigned long long)status.st_ino + inode_offset);
    setenv("JOURNAL_STREAM", stream, 1);
    log_open("program");
}

static const char *captured(void)
{
    static char text[8192];

    ck_assert_int_ge(file_read_once(STDERR_FILENO, text, sizeof text), 0);
    return text;
}

TEST(lines_name_the_program_when_the_journal_is_another_stream)
{
    capture(1);
    log_info("one");
    log_warning("two");
    log_debug("hidden");
    ck_assert_str_eq(captured(), "program: one\nprogram: warning: two\n");
}

TEST(lines_for_the_journal_carry_their_priority)
{
    capture(0);
    log_error("one");
    log_warning("two");
    ck_assert_str_eq(captured(), "<3>one\n<4>two\n");
}

TEST(the_level_hides_less_urgent_lines)
{
    capture(0);
    ck_assert_int_eq(log_set_level("error"), 0);
    ck_assert_int_eq(log_set_level("loud"), -EINVAL);
    log_warning("hidden");
    ck_assert_int_eq(log_set_level("debug"), 0);
    log_debug("shown");
    ck_assert_str_eq(captured(), "<7>shown\n");
}

TEST(an_argument_cannot_start_a_line_of_its_own)
{
    capture(0);
    log_info("%s", "a\n<0>b\x1b[2J");
    ck_assert_str_eq(captured(), "<6>a\\n<0>b\\x1b[2J\n");
}

TEST(a_long_line_is_cut_and_still_ends)
{
    capture(0);
    log_info("%*s", 5000, "x");
    ck_assert_uint_lt(strlen(captured()), 1100);
    ck_assert_pstr_eq(strchr(captured(), '\n'), "\n");
}
