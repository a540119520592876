#include "base/buffer.h"
#include "config/parse.h"

TEST(a_file_with_nothing_in_it_gives_the_defaults)
{
    static const char *const texts[] = { "",      "\xef\xbb\xbf",    "# a\r\n",
                                         "---\n", "web:\nexport:\n", "{}\n---\n" };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        CLEANUP(settings_freep) Settings *settings = good_settings(texts[i]);
        ck_assert(settings->interval_seconds == 1 && settings->max_interval_seconds == 5);
        ck_assert(settings->export.max_groups == 200 && !settings->web.listen.given);
    }
}

TEST(quotes_and_single_items_mean_what_they_seem_to)
{
    CLEANUP(settings_freep)
    Settings *settings =
        good_settings("interval: '2s'\naverages: {weight: \"10\", padding: 2.5}\n"
                      "export:\n  exclude_fields: virtual_bytes\nweb: {listen_addresses: []}\n");

    ck_assert(settings->interval_seconds == 2);
    ck_assert(settings->averages.weight_percent == 10 && settings->averages.padding == 2.5);
    ck_assert(settings->export.excluded_fields[FIELD_VIRTUAL]);
    ck_assert(settings->web.listen.given && settings->web.listen.count == 0);
}

TEST(the_default_back_off_is_never_shorter_than_the_interval)
{
    CLEANUP(settings_freep) Settings *settings = good_settings("interval: 1m");

    ck_assert(settings->max_interval_seconds == 60);
}

TEST(an_error_names_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        { "\nintervall: 1s", "test.yml:2: unknown key \"intervall\" (did you mean \"interval\"?)" },
        { "interval: 1s\ninterval: 2s", "test.yml:2: duplicate key" },
        { "interval: 5", "test.yml:1: interval: \"5\" is not a duration" },
        { "interval:", "the value is missing" },
        { "interval: [1s]", "expected a single value" },
        { "interval: \"1s\\0\"", "NUL" },
        { "interval: 9s\nmax_interval: 2s", "is shorter than interval" },
        { "averages: {weight: 0}", "from 1 to 100" },
        { "averages:\n  padding: 2,5", "test.yml:2: padding" },
        { "averages:\n\tweight: 3", "not tabs" },
        { "averages: {<<: {weight: 3}}", "merge keys" },
        { "averages: &a {weight: *a}", "expected a single value" },
        { "export: {exclude_fields: [virtual]}", "did you mean \"virtual_bytes\"" },
        { "\n\n# caf\xe9\n", "test.yml:3: " },
        { "interval: 1s\n---\ninterval: 2s", "test.yml:3: a second document" },
        { "[[[[[[[[[[[[[[[[[[[[", "nested more than 16 deep" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_settings_refused(cases[i][0], cases[i][1]);
}

TEST(any_jumble_of_yaml_is_read_or_refused_with_a_line)
{
    static const char *const pieces[] = {
        "interval", "web",   "export", "averages", "weight", "listen_addresses",
        ": ",       ":\n  ", "\n",     "- ",       "[",      "]",
        "{",        "}",     ", ",     "1s",       "7",      "&a ",
        "*a",       "\"",    "\xff",   "~",        ":80",    "---\n"
    };

    for (int round = 0; round < 5000; round++) {
        CLEANUP(buffer_done) Buffer text = { 0 };
        CLEANUP(settings_freep) Settings *settings = NULL;
        Error error;

        for (int64_t left = random_range(1, 12); left > 0; left--)
            buffer_append_text(&text, pieces[random_range(0, ARRAY_SIZE(pieces) - 1)]);
        if (try_settings(buffer_text(&text), &settings, &error) < 0)
            assert_that(skip_prefix(error.message, "test.yml:") && strtol(error.message + 9, NULL, 10) > 0,
                        "%s gave %s", text.data, error.message);
        else
            assert_that(settings->interval_seconds > 0, "%s gave no interval", text.data);
    }
}
