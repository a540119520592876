#include "harness.h"

#include <stdio.h>

#include "cli/client/endpoint.h"

static Endpoint parse(const char *text)
{
    Endpoint endpoint;
    Error error;

    ck_assert_msg(endpoint_parse(text, &endpoint, &error) == 0, "%s: %s", text, error.message);
    return endpoint;
}

TEST(sockets_and_loopback_are_local_and_other_hosts_are_not)
{
    static const char *const local[] = {
        "unix:api.sock",    "http://127.0.0.1:1", "https://127.8.9.10",
        "http://LocalHost", "http://[::1]:1",     "http://[::ffff:127.0.0.1]",
        "http://0.0.0.0:1", "http://[::]:1",      "http://user:word@127.0.0.1",
    };
    static const char *const remote[] = {
        "http://192.0.2.1",
        "http://127.0.0.1.example",
        "http://localhost@host.example",
        "http://[2001:db8::1]",
    };

    for (size_t i = 0; i < ARRAY_SIZE(local); i++)
        ck_assert_msg(parse(local[i]).is_local, "%s", local[i]);
    for (size_t i = 0; i < ARRAY_SIZE(remote); i++)
        ck_assert_msg(!parse(remote[i]).is_local, "%s", remote[i]);
}

TEST(a_url_keeps_its_path_and_is_named_without_its_password)
{
    Endpoint endpoint = parse("https://user:word@host.example/memmond/");

    ck_assert_str_eq(endpoint.url, "https://user:word@host.example/memmond");
    ck_assert_str_eq(endpoint.name, "https://user@host.example/memmond");
}

TEST(other_schemes_and_malformed_urls_are_refused)
{
    static const char *const cases[] = {
        "",        "unix:",      "127.0.0.1:1",    "ftp://host.example",
        "http://", "http://a b", "http://a:99999", "http://a/?b",
    };
    Endpoint endpoint;
    Error error;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(endpoint_parse(cases[i], &endpoint, &error) == -EINVAL, "%s", cases[i]);
}

TEST(socket_paths_and_urls_have_limits)
{
    char text[ENDPOINT_URL_SIZE + 1];
    Endpoint endpoint;
    Error error;

    snprintf(text, sizeof text, "unix:%0107d", 0);
    ck_assert_int_eq(endpoint_parse(text, &endpoint, &error), 0);
    snprintf(text, sizeof text, "unix:%0108d", 0);
    ck_assert_int_eq(endpoint_parse(text, &endpoint, &error), -EINVAL);
    assert_contains(error.message, "longer than 107 bytes");
    snprintf(text, sizeof text, "http://a/%02039d", 0);
    ck_assert_int_eq(endpoint_parse(text, &endpoint, &error), -EINVAL);
    assert_contains(error.message, "longer than 2047 bytes");
}
