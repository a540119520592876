/* Settings from a string, for tests. */
#pragma once

#include "config/settings.h"
#include "harness.h"

static inline int try_settings(const char *text, Settings **ret, Error *error)
{
    return settings_parse("test.yml", text, strlen(text), &(Overrides){ 0 }, ret, error);
}

static inline Settings *good_settings(const char *text)
{
    Settings *settings = NULL;
    Error error = { "" };

    assert_that(try_settings(text, &settings, &error) == 0, "%s", error.message);
    return settings;
}

static inline void assert_settings_refused(const char *text, const char *expected)
{
    Settings *settings = NULL;
    Error error = { "" };

    ck_assert_msg(try_settings(text, &settings, &error) < 0, "accepted: %s", text);
    assert_contains(error.message, expected);
}
