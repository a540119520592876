#include "harness.h"

#include <stdio.h>
#include <string.h>

#include "agent/jvm/options.h"

static AgentOptions options;
static char problem[OPTIONS_PROBLEM_SIZE];

static bool read_options(const char *text)
{
    options = (AgentOptions){ .control = { .sample_bytes = 77, .garbage = 7 } };
    return options_read(text, "/start/", &options, problem);
}

TEST(no_options_change_nothing)
{
    ck_assert(read_options(NULL) && read_options("") && read_options(",,"));
    ck_assert(options.control.sample_bytes == 77 && options.control.garbage == 7 && !options.control.enabled);
}

TEST(each_option_is_applied_and_a_size_starts_sampling)
{
    ck_assert(read_options("sample_bytes=4K,garbage=9,runtime_dir=run"));
    ck_assert(options.control.sample_bytes == 4096 && options.control.garbage == 9 &&
              options.control.enabled);
    ck_assert_str_eq(options.daemon.sockets[0].sun_path, "/start/run/agent/agent.sock");

    ck_assert(read_options("sample_bytes=4K,sample_bytes=off"));
    ck_assert(options.control.sample_bytes == 4096 && !options.control.enabled);
}

TEST(the_first_bad_option_is_named_and_the_good_ones_hold)
{
    static const char *const bad[] = { "sample_bytes=5G", "garbage=4097", "runtime_dir=", "garbages=1",
                                       "garbage" };

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        char text[64], quoted[64];

        snprintf(text, sizeof(text), "%s,garbage=9,other", bad[i]);
        snprintf(quoted, sizeof(quoted), "\"%s\"", bad[i]);
        ck_assert(!read_options(text));
        ck_assert_ptr_nonnull(strstr(problem, quoted));
        ck_assert(options.control.garbage == 9 && !options.control.enabled);
    }
}

TEST(a_folder_is_refused_beyond_the_length_that_the_message_gives)
{
    char text[1024];

    snprintf(text, sizeof(text), "runtime_dir=/%089d", 0);
    ck_assert(read_options(text));
    snprintf(text, sizeof(text), "runtime_dir=/%090d", 0);
    ck_assert(!read_options(text) && strstr(problem, "90 bytes"));
    snprintf(text, sizeof(text), "garbage=%0900d", 1);
    ck_assert(!read_options(text) && strstr(problem, "255 bytes"));
}

TEST(a_problem_is_one_printable_line)
{
    ck_assert(!read_options("a\n\x1b\xff=1"));
    ck_assert_ptr_nonnull(strstr(problem, "\"a?\?\?=1\""));
}
