#include "harness.h"

#include "base/error.h"

TEST(a_prefix_goes_before_the_cause)
{
    Error error;

    ck_assert_int_eq(error_set(&error, -EINVAL, "%d%% is too much", 101), -EINVAL);
    ck_assert_int_eq(error_prefix(&error, -EBADMSG, "%s:%d: ", "memmond.yml", 7), -EBADMSG);
    ck_assert_str_eq(error.message, "memmond.yml:7: 101% is too much");
}

TEST(a_long_message_is_cut_at_its_end)
{
    Error error;

    error_set(&error, -EINVAL, "%*s", 2000, "cause");
    error_prefix(&error, -EINVAL, "place:");
    ck_assert_uint_eq(strlen(error.message), sizeof error.message - 1);
    ck_assert_ptr_nonnull(skip_prefix(error.message, "place: "));
}
