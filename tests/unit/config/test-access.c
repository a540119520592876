#include <stdio.h>

#include "config/access.h"
#include "harness.h"

#define HASH_OF_COST(cost) "$2y$" cost "$abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXY./"
#define HASH HASH_OF_COST("10")
#define TLS "tls_server_config:\n  cert_file: a\n  key_file: b\n"

static int parse(const char *text, AccessSettings **ret, Error *error)
{
    return access_settings_parse("web.yml", text, strlen(text), ret, error);
}

TEST(a_file_that_asks_for_nothing_gives_plain_http)
{
    static const char *const texts[] = { "", "tls_server_config:\nbasic_auth_users:\n",
                                         "basic_auth_users: {}",
                                         "http_server_config: {http2: false, headers: {}}\nrate_limit:\n" };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        CLEANUP(access_settings_freep) AccessSettings *settings = NULL;
        Error error = { "" };

        assert_that(parse(texts[i], &settings, &error) == 0, "%s", error.message);
        ck_assert(settings->accounts.count == 0 && !pem_is_given(&settings->tls.certificate));
    }
}

TEST(what_would_only_look_like_protection_is_refused_by_name)
{
    static const char *const cases[][2] = {
        { TLS "  cipher_suites: [TLS_AES_128_GCM_SHA256]", "web.yml:4: cipher_suites is not implemented" },
        { "http_server_config: {headers: {X-Frame-Options: deny}}", "headers is not implemented" },
        { "rate_limit: {interval: 1s}", "rate_limit is not implemented" },
        { "basic_auth_user: {a: b}", "did you mean \"basic_auth_users\"" },
        { "tls_server_config: {}", "needs cert_file and key_file" },
        { "tls_server_config: {cert_file: a}", "needs cert_file and key_file" },
        { TLS "  client_ca_file: c", "client_ca_file would not be used" },
        { TLS "  client_auth_type: RequireAndVerifyClientCert", "needs client_ca_file" },
        { TLS "  client_auth_type: Require", "\"Require\" is not NoClientCert" },
        { TLS "  client_allowed_sans: [a]", "client_allowed_sans needs" },
        { TLS "  max_version: TLS11", "below min_version" },
        { TLS "  curve_preferences: [P256]", "\"P256\" is not X25519" },
        { "tls_server_config: {key_file: '-----BEGIN PRIVATE KEY-----'}", "key_file: expected a path" },
        { "basic_auth_users: [a]", "expected \"name: value\" pairs" },
        { "basic_auth_users: {a: }", "not a bcrypt hash" },
        { "basic_auth_users: {'a:b': " HASH "}", "no colon" },
        { "basic_auth_users:\n  a: " HASH "\n  a: " HASH, "web.yml:3: basic_auth_users: duplicate user" },
        { "basic_auth_users: {a: " HASH_OF_COST("17") "}", "cost 17" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AccessSettings *settings = NULL;
        Error error = { "" };

        ck_assert_msg(parse(cases[i][0], &settings, &error) < 0, "accepted: %s", cases[i][0]);
        assert_contains(error.message, cases[i][1]);
    }
}

TEST(a_password_in_place_of_its_hash_is_not_repeated)
{
    AccessSettings *settings = NULL;
    Error error = { "" };

    ck_assert_int_lt(parse("basic_auth_users: {a: secret}", &settings, &error), 0);
    ck_assert_ptr_null(strstr(error.message, "secret"));
}

TEST(any_users_are_found_again_up_to_the_limit)
{
    static char users[MAX_ACCOUNTS + 1][40];
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(access_settings_freep) AccessSettings *settings = NULL;
    Error error = { "" };

    buffer_append_text(&text, "basic_auth_users:\n");
    for (int i = 0; i < MAX_ACCOUNTS; i++) {
        char tail[30];

        random_text(tail, sizeof tail, "abZ09 .@#{}[]&*\"\\");
        snprintf(users[i], sizeof users[i], "%d-%s", i, tail);
        buffer_printf(&text, "  '%s': " HASH "\n", users[i]);
    }
    assert_that(parse(text.data, &settings, &error) == 0, "%s", error.message);
    for (int i = 0; i < MAX_ACCOUNTS; i++)
        assert_that(streq(accounts_find(&settings->accounts, users[i])->hash, HASH), "%s", users[i]);
    ck_assert_ptr_null(accounts_find(&settings->accounts, ""));

    buffer_append_text(&text, "  last: " HASH "\n");
    ck_assert_int_eq(parse(text.data, &settings, &error), -E2BIG);
}
