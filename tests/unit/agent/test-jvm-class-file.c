#include "agent/jvm/class-file.h"
#include "harness.h"

/* Entries: 1 "A", 2 its class, 3 a long, 5 "get", 6 "()V", 7 their pair, and 8 the method. */
#define POOL \
    "\1\0\1A" \
    "\7\0\1" \
    "\5\xb6\0\x08\0\0\0\0\0" \
    "\1\0\3get" \
    "\1\0\3()V" \
    "\x0c\0\5\0\6" \
    "\x0a\0\2\0\7"
#define START "\xca\xfe\xba\xbe\0\0\0\x34"
#define CLASS START "\0\x09" POOL "code \xb6\0\x08 end"

static const Redirection redirection = { "A", "get", "B", "(LA;)V" };

TEST(the_one_call_goes_to_a_new_static_method)
{
    static const char expected[] = START "\0\x0e" POOL "\1\0\1B"
                                         "\1\0\6(LA;)V"
                                         "\7\0\x09"
                                         "\x0c\0\5\0\x0a"
                                         "\x0a\0\x0b\0\x0c"
                                         "code \xb8\0\x0d end";
    uint8_t bytes[sizeof CLASS + REDIRECTION_MAX_BYTES] = CLASS;

    ck_assert_uint_eq(class_file_redirect(bytes, sizeof CLASS, &redirection), sizeof expected);
    ck_assert_mem_eq(bytes, expected, sizeof expected);
}

TEST(a_class_with_two_such_calls_or_none_is_left_alone)
{
    static const char twice[] = CLASS "\xb6\0\x08";
    uint8_t bytes[sizeof twice + REDIRECTION_MAX_BYTES];

    memcpy(bytes, twice, sizeof twice);
    ck_assert_uint_eq(class_file_redirect(bytes, sizeof twice, &redirection), 0);
    ck_assert_uint_eq(class_file_redirect(bytes, sizeof CLASS, &(Redirection){ "C", "get", "B", "()V" }), 0);
    ck_assert_uint_eq(class_file_redirect(bytes, sizeof CLASS, &(Redirection){ "A", "ge", "B", "()V" }), 0);
    ck_assert_mem_eq(bytes, twice, sizeof twice);
}

TEST(a_damaged_or_cut_class_is_never_read_beyond_its_end)
{
    for (int round = 0; round < 20000; round++) {
        size_t length = (size_t)random_range(1, sizeof CLASS);
        CLEANUP(freep)
        uint8_t *bytes = malloc(length + (length > sizeof CLASS - 8 ? REDIRECTION_MAX_BYTES : 0));

        memcpy(bytes, CLASS, length);
        if (length > sizeof CLASS - 8)
            bytes[random_range(0, (int64_t)length - 1)] = (uint8_t)random_range(0, 21);

        size_t result = class_file_redirect(bytes, length, &redirection);
        assert_that(result == 0 || result == length + 26, "%zu of %zu", result, length);
    }
}
