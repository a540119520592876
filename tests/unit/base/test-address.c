#include "harness.h"

#include "base/address.h"

static Address parse(const char *text)
{
    Address address;
    Error error;

    assert_that(address_parse(text, &address, &error) == 0, "%s", error.message);
    return address;
}

TEST(addresses_are_written_in_their_usual_form)
{
    static const char *const cases[][2] = {
        { "127.0.0.1:10466", "127.0.0.1:10466" },
        { "localhost:0", "127.0.0.1:0" },
        { "[0:0:0:0:0:0:0:1]:65535", "[::1]:65535" },
        { ":80", "[::]:80" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Address address = parse(cases[i][0]);
        AddressText text = address_format(&address);
        ck_assert_str_eq(text.text, cases[i][1]);
    }
}

TEST(a_bad_address_is_refused_with_the_part_at_fault)
{
    static const char *const cases[][2] = {
        { "", "port" },
        { "10466", "port" },
        { "127.0.0.1:", "port" },
        { "127.0.0.1:65536", "port" },
        { "127.0.0.1:-1", "port" },
        { "example.org:80", "the host" },
        { "::1:80", "the host" },
        { "[:80", "the host" },
        { "[]:80", "the host" },
        { "256.0.0.1:80", "the host" },
        { "[0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000]:80", "the host" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Address address;
        Error error;
        ck_assert_int_eq(address_parse(cases[i][0], &address, &error), -EINVAL);
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(any_address_survives_writing_and_parsing)
{
    for (int i = 0; i < 2000; i++) {
        Address address = { .any.sa_family = i % 2 ? AF_INET : AF_INET6 };

        if (i % 2) {
            random_bytes(&address.v4.sin_addr, sizeof address.v4.sin_addr);
            address.v4.sin_port = (in_port_t)random_bits();
        } else {
            random_bytes(&address.v6.sin6_addr, sizeof address.v6.sin6_addr);
            address.v6.sin6_port = (in_port_t)random_bits();
        }
        AddressText text = address_format(&address);
        Address again = parse(text.text);
        assert_that(memcmp(&address, &again, address_length(&address)) == 0, "%s changed", text.text);
    }
}

TEST(addresses_are_equal_by_value_and_not_by_spelling)
{
    Address named = parse("localhost:80"), numeric = parse("127.0.0.1:80"), other = parse("127.0.0.1:81");

    ck_assert(address_equal(&named, &numeric));
    ck_assert(!address_equal(&numeric, &other));
}
