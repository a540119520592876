/* Unit tests, on Check. A test registers itself, so a new file needs only its line in local.mk:
 *
 *     TEST(an_empty_buffer_reads_as_empty_text)
 *     {
 *         ck_assert_str_eq(buffer_text(&(Buffer){ 0 }), "");
 *     }
 *
 * Each test runs in a process of its own. Its suite is named after its file, so
 * `CK_RUN_SUITE=base/units tests/unit/run` runs base/test-units.c, and CK_RUN_CASE=NAME runs one test. */
#pragma once

#include <check.h>
#include <errno.h>
#include <math.h>

#include "base/macros.h"
#include "random.h"

void harness_register(const TTest *test);

#define TEST(name) \
    static const TTest *name; \
    __attribute__((constructor)) static void name##_register(void) \
    { \
        harness_register(name); \
    } \
    START_TEST(name)

/* Check writes to a file at each assertion that passes. This one does not, so use it in long loops. */
#define assert_that(condition, ...) \
    do { \
        if (!(condition)) \
            ck_abort_msg(__VA_ARGS__); \
    } while (0)

#define assert_contains(text, part) \
    ck_assert_msg(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)

/* An empty folder for this test alone, which is removed after the run. */
const char *test_directory(void);

/* Writes a file in that folder, and returns its path, which is valid until the next call. */
const char *test_write_file(const char *name, const char *contents);
